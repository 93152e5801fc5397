#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "providers/kubernetes/credentials.h"

namespace muster::providers::kubernetes {

// It may be sent twice, if the server turns out to have closed an idle connection.
struct Request {
  std::string method = "GET";
  std::string target;
  std::string content_type;
  std::string body;
  Duration patience = std::chrono::seconds(30);  // With a server that says nothing.
  // If it is set, it takes the body of a 200 as the lines arrive. False hangs up.
  std::function<bool(std::string_view)> on_line;
};

struct Response {
  int status = 0;
  std::chrono::seconds retry_after{0};
  std::string body;
};

// Blocking HTTPS for one thread, over a connection that it keeps and remakes as needed.
class Https {
 public:
  virtual ~Https() = default;

  // An error is kUnavailable if the request may have arrived, and otherwise kInternal.
  virtual Result<Response> Send(const Peer& peer, const std::string& token,
                                const Request& request) = 0;
};

// Once `stop` is requested every Send fails at once, even one that is under way.
std::unique_ptr<Https> MakeHttps(std::stop_token stop);

}  // namespace muster::providers::kubernetes
