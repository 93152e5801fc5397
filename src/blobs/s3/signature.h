#pragma once

#include <map>
#include <string>

#include "http/client.h"

// AWS's Signature Version 4, as S3 has it.
namespace muster::blobs::s3 {

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string session_token;  // Empty unless they are temporary.

  bool operator==(const Credentials&) const = default;
};

// Nothing in it is escaped yet.
struct Call {
  std::string method = "GET";
  std::string path;  // From its first slash.
  std::map<std::string, std::string> query;
  http::Headers headers;
  std::string_view body;
};

// The signature covers the body, the host and all of the call's headers.
http::Request Sign(const Call& call, const std::string& host, const std::string& region,
                   const Credentials& credentials, WallTime now);

}  // namespace muster::blobs::s3
