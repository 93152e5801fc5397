#pragma once

#include <string_view>

#include <fmt/core.h>

#include "muster/result.h"  // IWYU pragma: export

namespace muster {

template <typename First, typename... Rest>
std::unexpected<Error> Fail(Code code, fmt::format_string<First, Rest...> format, First&& first,
                            Rest&&... rest) {
  return Fail(code, fmt::format(format, std::forward<First>(first), std::forward<Rest>(rest)...));
}

// "cannot <action>: <errno's text>". A full disk is kExhausted and a missing file kNotFound.
std::unexpected<Error> FailErrno(std::string_view action);

[[noreturn]] void CheckFailed(const char* condition, const char* file, int line);

}  // namespace muster

// For bugs, never for what a peer or a file says. Release builds check too.
#define MUSTER_CHECK(condition) \
  ((condition) ? void() : ::muster::CheckFailed(#condition, __FILE__, __LINE__))

// Returns the error of a Result, if it has one.
#define MUSTER_TRY(expression) \
  if (auto tried = (expression); !tried) return std::unexpected(std::move(tried).error())

// MUSTER_ASSIGN(auto x, F()) declares x as the value of F(), or returns its error.
#define MUSTER_ASSIGN(target, expression) \
  MUSTER_ASSIGN_VIA(MUSTER_JOIN(result_on_line_, __LINE__), target, expression)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarations.
#define MUSTER_ASSIGN_VIA(result, target, expression)             \
  auto result = (expression);                                     \
  if (!result) return std::unexpected(std::move(result).error()); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define MUSTER_JOIN(a, b) MUSTER_JOIN_TOKENS(a, b)
#define MUSTER_JOIN_TOKENS(a, b) a##b
