#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace muster::blobs::s3 {

// An element of one of S3's answers.
struct Xml {
  std::string name;
  std::string text;
  std::vector<Xml> children;

  // The root. It has no name if the document is not XML.
  static Xml Parse(const std::string& document);
  // Of the first child of that name; empty if there is none.
  [[nodiscard]] std::string TextOf(std::string_view child) const;
};

// "<NAME>TEXT</NAME>", with the text escaped.
std::string Element(std::string_view name, const std::string& text);

}  // namespace muster::blobs::s3
