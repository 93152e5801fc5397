#pragma once

#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Users' bytes, which are usually UTF-8 but need not be.
namespace muster {

bool IsUtf8(std::string_view bytes);

// Safe for one line of a terminal: control characters and stray bytes become \n, \t or \xNN.
std::string Printable(std::string_view bytes);

// How many bytes at the end begin a character and do not finish it.
std::size_t UnfinishedCharacter(std::string_view bytes);

// Empty unless the whole text is a number that T can hold.
template <typename T>
std::optional<T> ToNumber(std::string_view text) {
  T number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

}  // namespace muster
