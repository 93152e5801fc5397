#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace muster {

enum class Level : std::uint8_t { kInfo, kWarning };

// For programs that read the log. People find the same in the text.
struct LogField {
  const char* key = nullptr;
  std::string_view value;  // An empty one is left out.
};

// From now on each line is a JSON object: time, level, message and any fields.
void UseJsonLogs();

// Writes one line to stderr, after the time.
void LogLine(Level level, std::string_view text, std::initializer_list<LogField> fields = {});

template <typename... Args>
void Log(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

// For what someone may have to look into.
template <typename... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  LogLine(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace muster
