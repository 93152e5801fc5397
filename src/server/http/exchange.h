#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

// Requests and responses, as the door and what is behind it pass them to each other.
namespace muster::server {

constexpr std::string_view kJsonType = "application/json";
constexpr std::string_view kTextType = "text/plain; charset=utf-8";
constexpr std::string_view kEventStreamType = "text/event-stream";

// All but its body.
struct HttpRequest {
  std::string method;  // HEAD comes as GET.
  std::string target;
  std::map<std::string, std::string, std::less<>> headers;  // By their names in lower case.
  std::string peer;                                         // As gRPC would name it.
  bool has_certificate = false;

  // Empty if there is none.
  [[nodiscard]] std::string_view Header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpHead {
  unsigned status = 200;
  std::string_view type;
  std::vector<std::pair<const char*, std::string>> headers;
};

// A whole response, or a piece of one that is streamed.
struct HttpPart {
  enum class Next : std::uint8_t { kEnd, kMore, kBreak };

  std::optional<HttpHead> head;  // Only in the first.
  std::string bytes;
  Next next = Next::kEnd;
};

// A response on its way. The door destroys it at its end, or when the client has gone.
class Reply {
 public:
  using Wake = std::function<void()>;  // Any thread may call it, at any time.

  virtual ~Reply() = default;
  // The next part, if it is ready. It never blocks, and is asked again after each Wake.
  virtual std::optional<HttpPart> Take() = 0;
};

// What to do with a request, going by its head, so that no stranger's body is ever read.
struct HttpPlan {
  std::string_view route;  // For the metrics.
  // One of these two.
  std::optional<HttpPart> answer;
  std::function<std::unique_ptr<Reply>(std::string body, Reply::Wake wake)> serve;
};

HttpPart Whole(std::string_view type, std::string body, unsigned status = 200);
// With the status that its code stands for, unless one is given.
HttpPart Refuse(const Error& error, unsigned status = 0);
// One server-sent event. The data must be one line.
std::string EventOf(std::string_view name, std::string_view data, std::string_view id = "");
// The last of a stream.
HttpPart LastEvent(const Result<>& ending);

}  // namespace muster::server
