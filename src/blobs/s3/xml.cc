#include "blobs/s3/xml.h"

#include <algorithm>
#include <sstream>

#include <boost/property_tree/xml_parser.hpp>
#include <fmt/core.h>

namespace muster::blobs::s3 {
namespace {

namespace tree = boost::property_tree;

Xml ElementOf(const tree::ptree::value_type& node) {
  Xml element{.name = node.first, .text = node.second.data()};
  for (const auto& child : node.second) element.children.push_back(ElementOf(child));
  return element;
}

}  // namespace

Xml Xml::Parse(const std::string& document) try {
  std::istringstream stream(document);
  tree::ptree parsed;
  tree::read_xml(stream, parsed, tree::xml_parser::no_comments);
  return parsed.empty() ? Xml() : ElementOf(parsed.front());
} catch (const tree::ptree_error&) {
  return {};
}

std::string Xml::TextOf(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Xml::name);
  return found == children.end() ? "" : found->text;
}

std::string Element(std::string_view name, const std::string& text) {
  return fmt::format("<{0}>{1}</{0}>", name, tree::xml_parser::encode_char_entities(text));
}

}  // namespace muster::blobs::s3
