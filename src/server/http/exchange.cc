#include "server/http/exchange.h"

#include <algorithm>

#include "server/http/json.h"

namespace muster::server {
namespace {

unsigned StatusOf(Code code) {
  switch (code) {
    case Code::kInvalid: return 400;
    case Code::kUnauthenticated: return 401;
    case Code::kPermissionDenied: return 403;
    case Code::kNotFound: return 404;
    case Code::kCancelled:
    case Code::kAlreadyExists:
    case Code::kConflict: return 409;
    case Code::kExhausted: return 429;
    case Code::kUnavailable: return 503;
    case Code::kTimedOut: return 504;
    case Code::kInternal:
    case Code::kDamaged: break;
  }
  return 500;
}

}  // namespace

HttpPart Whole(std::string_view type, std::string body, unsigned status) {
  return {.head = HttpHead{.status = status, .type = type}, .bytes = std::move(body)};
}

HttpPart Refuse(const Error& error, unsigned status) {
  HttpHead head{.status = status != 0 ? status : StatusOf(error.code), .type = kJsonType};
  if (error.code == Code::kUnauthenticated) head.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (error.code == Code::kExhausted || error.code == Code::kUnavailable) {
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(error.retry_after).count();
    head.headers.emplace_back("Retry-After", std::to_string(std::max<std::int64_t>(seconds, 1)));
  }
  return {.head = std::move(head), .bytes = ToJson(error) + '\n'};
}

std::string EventOf(std::string_view name, std::string_view data, std::string_view id) {
  std::string event;
  if (!name.empty()) event += fmt::format("event: {}\n", name);
  if (!id.empty()) event += fmt::format("id: {}\n", id);
  return event + fmt::format("data: {}\n\n", data);
}

HttpPart LastEvent(const Result<>& ending) {
  return {.bytes = ending ? EventOf("end", "{}") : EventOf("error", ToJson(ending.error()))};
}

}  // namespace muster::server
