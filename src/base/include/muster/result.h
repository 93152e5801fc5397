#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <string>
#include <utility>

namespace muster {

// The values are gRPC's status codes.
enum class Code : std::uint8_t {
  kCancelled = 1,
  kInvalid = 3,
  kTimedOut = 4,
  kNotFound = 5,
  kAlreadyExists = 6,
  kPermissionDenied = 7,
  kExhausted = 8,  // No room now: try again after `retry_after`.
  kConflict = 9,   // The request is well formed, but the present state forbids it.
  kInternal = 13,
  kUnavailable = 14,  // The outcome is unknown: repeat the request.
  kDamaged = 15,
  kUnauthenticated = 16,
};

// A fault, as opposed to a bug. The message names the cause and, where there is one, the cure.
struct Error {
  Code code = Code::kInternal;
  std::string message;
  std::chrono::milliseconds retry_after{0};
};

template <typename T = void>
using Result = std::expected<T, Error>;

inline std::unexpected<Error> Fail(Code code, std::string message) {
  return std::unexpected(Error{.code = code, .message = std::move(message)});
}

}  // namespace muster
