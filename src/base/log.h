#pragma once

#include <string_view>

#include <fmt/core.h>

namespace muster {

// Writes one line to stderr, after the time.
void LogLine(std::string_view text);

template <typename... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace muster
