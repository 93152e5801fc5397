#include "server/http/target.h"

#include <algorithm>

#include <absl/strings/str_split.h>

#include "http/url.h"

namespace muster::server {
namespace {

Result<std::string> Unescaped(std::string_view text) {
  if (std::optional<std::string> plain = http::Unescape(text)) return *std::move(plain);
  return Fail(Code::kInvalid, "the URL has a % without two hex digits after it; write %25 for a %");
}

}  // namespace

Result<Target> Target::Parse(std::string_view text) {
  const std::size_t mark = std::min(text.find('?'), text.size());
  Target target;
  target.segments = absl::StrSplit(std::string(text.substr(0, mark)), '/');
  for (std::string& segment : target.segments) {
    MUSTER_ASSIGN(segment, Unescaped(segment));
  }
  std::string query(text.substr(std::min(mark + 1, text.size())));
  std::ranges::replace(query, '+', ' ');
  for (const absl::string_view pair : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    auto& [name, value] = target.query.emplace_back(
        Parameters::value_type(absl::StrSplit(pair, absl::MaxSplits('=', 1))));
    MUSTER_ASSIGN(name, Unescaped(name));
    MUSTER_ASSIGN(value, Unescaped(value));
  }
  return target;
}

std::optional<Parameters> Target::Match(std::string_view pattern) const {
  const std::vector<std::string> parts = absl::StrSplit(std::string(pattern), '/');
  if (parts.size() != segments.size()) return std::nullopt;
  Parameters parameters;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].starts_with('{') && !segments[i].empty()) {
      parameters.emplace_back(parts[i].substr(1, parts[i].size() - 2), segments[i]);
    } else if (parts[i] != segments[i]) {
      return std::nullopt;
    }
  }
  return parameters;
}

}  // namespace muster::server
