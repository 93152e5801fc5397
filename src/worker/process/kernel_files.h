#pragma once

#include <charconv>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/file.h"

// Reading /proc and cgroup files, which vanish with their process or depend on the kernel's age.
namespace muster::process {

// Empty if it cannot be read.
inline std::string ReadKernelFile(const std::filesystem::path& path) {
  return ReadFile(path).value_or("");
}

// The number on the first line that starts with `label`, or 0.
inline std::int64_t NumberAfter(std::string_view text, std::string_view label) {
  while (!text.starts_with(label)) {
    const std::size_t line_end = text.find('\n');
    if (line_end == std::string_view::npos) return 0;
    text.remove_prefix(line_end + 1);
  }
  const std::size_t start = text.find_first_not_of(" \t", label.size());
  std::int64_t number = 0;
  if (start != std::string_view::npos) std::from_chars(&text[start], text.end(), number);
  return number;
}

}  // namespace muster::process
