#pragma once

#include <memory>
#include <mutex>
#include <stop_token>
#include <vector>

#include "blobs/s3/settings.h"

namespace muster::blobs::s3 {

struct Options {
  Environment environment = ReadVariable;
  std::stop_token stop;
  // The pauses between these come to about seven seconds.
  int tries = 6;
  Duration patience = std::chrono::seconds(20);  // With a server that says or takes nothing.
};

// Calls on one bucket: signed, over connections that it keeps, and tried again while that may help.
// Any thread may call anything.
class Service {
 public:
  Service(std::string bucket, Settings settings, Options options)
      : bucket_(std::move(bucket)), options_(std::move(options)), settings_(std::move(settings)) {}

  // The call's path is a key, or empty for the bucket. It must be safe to repeat.
  // A key or an upload that is not there is kNotFound, and any other failure kUnavailable. A range
  // that begins past the end is no failure.
  Result<http::Response> Send(const Call& call);

 private:
  Settings CurrentSettings();
  Result<http::Response> SendOnce(Call call, const Settings& settings);
  // True if there are others by now.
  bool RenewCredentials(const Credentials& refused);

  const std::string bucket_;
  const Options options_;

  std::mutex mutex_;
  Settings settings_;
  std::vector<std::unique_ptr<http::Client>> idle_;
};

}  // namespace muster::blobs::s3
