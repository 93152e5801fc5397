#include "cli/formats/width.h"

#include <algorithm>
#include <clocale>
#include <cwchar>

namespace muster::cli {
namespace {

struct Character {
  std::size_t bytes = 1;
  std::size_t columns = 1;
};

Character FirstCharacter(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) < 0x80) return {};
  // Whatever the user's locale is, and only once a text needs it.
  static locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const auto is_continuation = [](char byte) { return (byte & 0xc0) == 0x80; };
  const std::size_t bytes =
      std::ranges::find_if_not(text.substr(1), is_continuation) - text.begin();
  locale_t usual = ::uselocale(utf8);
  wchar_t point = 0;
  std::mbstate_t state{};
  const std::string_view first = text.substr(0, bytes);
  const int columns =
      std::mbrtowc(&point, first.data(), first.size(), &state) == bytes ? ::wcwidth(point) : -1;
  ::uselocale(usual);
  return {.bytes = bytes, .columns = columns < 0 ? 1 : static_cast<std::size_t>(columns)};
}

}  // namespace

std::size_t Width(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = FirstCharacter(text);
    width += character.columns;
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string_view FirstColumns(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  while (end < text.size()) {
    const Character character = FirstCharacter(text.substr(end));
    if (character.columns > width) break;
    width -= character.columns;
    end += character.bytes;
  }
  return text.substr(0, end);
}

}  // namespace muster::cli
