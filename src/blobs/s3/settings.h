#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "blobs/s3/signature.h"

namespace muster::blobs::s3 {

inline bool IsUrl(std::string_view text) { return text.starts_with("s3://"); }

struct Location {
  std::string bucket;
  std::string prefix;  // Empty, or ending in a slash.

  // "s3://BUCKET[/PREFIX]".
  static Result<Location> Parse(std::string_view url);
};

// How to reach one bucket.
struct Settings {
  http::Peer peer;   // Its URL has no path.
  std::string host;  // With the port, if the URL has one.
  std::string path;  // Of the bucket. Empty if the host names it.
  std::string region;
  Credentials credentials;
  std::string origin;  // Of the credentials, for messages.
};

// A variable's value; empty if it is not set.
using Environment = std::function<std::string(const std::string& name)>;
std::string ReadVariable(const std::string& name);

// From the variables and the two files that AWS's own tools read. It calls nobody.
Result<Settings> FindSettings(const std::string& bucket, const Environment& environment);

}  // namespace muster::blobs::s3
