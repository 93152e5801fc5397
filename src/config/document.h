#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/report.h"

// YAML text as a tree of bounded size, with aliases and merge keys resolved.
namespace muster::config {

struct Element;

// A place in the document: a key's value, or an item of the list under a key.
struct Value {
  const Element* node = nullptr;  // None for a null, which counts as absent.
  int line = 1;                   // The key's, or the item's.
  std::string_view key;

  explicit operator bool() const { return node != nullptr; }
};

struct Element {
  enum class Kind : std::uint8_t { kScalar, kList, kMap };
  enum class Style : std::uint8_t { kPlain, kQuoted, kLiteralBlock };

  Kind kind = Kind::kScalar;
  Style style = Style::kPlain;
  int line = 1;
  std::string text;
  std::vector<Value> children;  // A repeated key is here twice.
};

// Where a text lies in its file.
struct Origin {
  int first_line = 1;
  bool keeps_lines = true;  // Otherwise all of it is blamed on the first.
};

struct Document {
  bool is_blank = false;  // It has only blanks and comments.
  Value root;
  std::deque<Element> nodes;  // Values point into this, so a document is moved and never copied.
};

// The first document in `text`. Nothing, and an error, if it is not well-formed or is too big.
std::optional<Document> LoadDocument(std::string_view text, Origin origin, const Report& report);

}  // namespace muster::config
