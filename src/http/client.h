#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"
#include "http/peer.h"

namespace muster::http {

// Names are in lower case.
using Headers = std::map<std::string, std::string>;

// It may be sent twice, if the server turns out to have closed an idle connection.
struct Request {
  std::string method = "GET";
  std::string target;  // It follows the path of the peer's URL.
  Headers headers;
  std::string_view body;
  Duration patience = std::chrono::seconds(30);  // With a server that says or takes nothing.
  // If it is set, it takes the body of a 200 as the lines arrive. False hangs up.
  std::function<bool(std::string_view)> on_line;
};

struct Response {
  int status = 0;
  Headers headers;
  std::string body;

  // Empty if there is none.
  [[nodiscard]] std::string Header(const std::string& name) const;
  [[nodiscard]] std::chrono::seconds RetryAfter() const;
};

// Blocking HTTP and HTTPS for one thread at a time, over a connection that it keeps and remakes as
// needed.
class Client {
 public:
  virtual ~Client() = default;

  // An error is kUnavailable if the request may have arrived, and otherwise kInternal.
  virtual Result<Response> Send(const Peer& peer, const Request& request) = 0;
};

// Once `stop` is requested every Send fails at once, even one that is under way.
std::unique_ptr<Client> MakeClient(std::stop_token stop);

}  // namespace muster::http
