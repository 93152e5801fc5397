#include "client/text.h"

#include <boost/locale/utf.hpp>
#include <fmt/core.h>

namespace muster {
namespace {

namespace utf = boost::locale::utf;

struct Character {
  utf::code_point point = 0;  // Or utf::illegal or utf::incomplete, for a single stray byte.
  std::string_view bytes;

  [[nodiscard]] bool IsStray() const { return point == utf::illegal || point == utf::incomplete; }
  [[nodiscard]] bool IsControl() const { return point < 0x20 || (point >= 0x7f && point < 0xa0); }
};

Character TakeCharacter(std::string_view& text) {
  const char* end = text.data();
  Character character{.point = utf::utf_traits<char>::decode(end, text.data() + text.size())};
  character.bytes = text.substr(0, character.IsStray() ? 1 : end - text.data());
  text.remove_prefix(character.bytes.size());
  return character;
}

}  // namespace

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    if (TakeCharacter(bytes).IsStray()) return false;
  }
  return true;
}

std::string Printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Character character = TakeCharacter(bytes);
    if (character.point == '\n') {
      text += "\\n";
    } else if (character.point == '\t') {
      text += "\\t";
    } else if (character.IsStray() || character.IsControl()) {
      for (const unsigned char byte : character.bytes) text += fmt::format("\\x{:02x}", byte);
    } else {
      text += character.bytes;
    }
  }
  return text;
}

std::size_t UnfinishedCharacter(std::string_view bytes) {
  for (std::size_t size = 1; size < utf::utf_traits<char>::max_width && size <= bytes.size();
       ++size) {
    std::string_view end = bytes.substr(bytes.size() - size);
    if (TakeCharacter(end).point == utf::incomplete) return size;
  }
  return 0;
}

}  // namespace muster
