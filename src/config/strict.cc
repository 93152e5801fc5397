#include "config/strict.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>

#include <absl/strings/ascii.h>

#include "base/limits.h"

namespace muster::config {
namespace {

std::string Subject(const Value& value) {
  return value.key.empty() ? "this" : Printable(value.key);
}

bool Expect(const Value& value, Element::Kind kind, const Report& report) {
  if (!value) return false;
  if (value.node->kind == kind) return true;
  const std::string found = value.node->kind == Element::Kind::kScalar ? Quoted(value.node->text)
                            : value.node->kind == Element::Kind::kList ? "a list"
                                                                       : "a mapping";
  const std::string_view wanted =
      kind == Element::Kind::kScalar ? "one value; write it on the same line, in quotes if need be"
      : kind == Element::Kind::kList ? "a list; start each item with \"- \""
                                     : "a mapping; write \"key: value\" lines";
  report.Error(value.line, "{} is {}, but must be {}", Subject(value), found, wanted);
  return false;
}

std::vector<Value> DistinctEntries(const Value& value, const Report& report) {
  if (!Expect(value, Element::Kind::kMap, report)) return {};
  std::vector<Value> entries;
  std::map<std::string_view, int> lines;
  for (const Value& entry : value.node->children) {
    const auto [first, is_new] = lines.emplace(entry.key, entry.line);
    if (is_new) {
      entries.push_back(entry);
    } else {
      report.Error(entry.line, "the key {} is repeated from line {}; keep one", Quoted(entry.key),
                   first->second);
    }
  }
  return entries;
}

std::size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// The spellings of YAML 1.1: "10", "1_000", "0x10", "0o17", "017", "0b11", "2.5", "1e3".
std::optional<double> ParseNumber(std::string text) {
  std::erase(text, '_');
  if (text.starts_with('+')) text.erase(0, 1);
  const char* const end = text.data() + text.size();
  for (const auto& [prefix, base] :
       {std::pair<std::string_view, int>{"0x", 16}, {"0o", 8}, {"0b", 2}, {"0", 8}}) {
    if (!text.starts_with(prefix)) continue;
    std::uint64_t whole = 0;
    const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, whole, base);
    if (error == std::errc() && stop == end) return static_cast<double>(whole);
  }
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end || !std::isfinite(number)) return std::nullopt;
  return number;
}

bool IsUnquoted(const Value& value, const Report& report) {
  if (value.node->style == Element::Style::kPlain) return true;
  report.Error(value.line, "{} cannot be text; remove the quotes", Subject(value));
  return false;
}

}  // namespace

Fields::Fields(const Value& value, const std::vector<std::string_view>& keys, const Report& report)
    : line_(value.line) {
  const std::size_t errors_before = report.errors();
  std::vector<Value> entries = DistinctEntries(value, report);
  intact_ = report.errors() == errors_before;
  std::vector<Value> misspelt;
  for (Value& entry : entries) {
    if (std::ranges::find(keys, entry.key) != keys.end()) {
      values_.push_back(entry);
    } else if (const auto meant = Resembling(entry.key, keys)) {
      report.Error(entry.line, "unknown key {}; write \"{}\"", Quoted(entry.key), *meant);
      entry.key = *meant;
      misspelt.push_back(entry);
    } else {
      std::string known;
      for (const std::string_view key : keys) known.append(known.empty() ? "" : ", ").append(key);
      report.Error(entry.line, "unknown key {}; check its indentation, or use one of: {}",
                   Quoted(entry.key), known);
      intact_ = false;
    }
  }
  values_.insert(values_.end(), misspelt.begin(), misspelt.end());
}

Value Fields::operator[](std::string_view key) const {
  const auto found = std::ranges::find(values_, key, &Value::key);
  return found == values_.end() ? Value{.line = line_, .key = key} : *found;
}

std::vector<Value> ReadEntries(const Value& value, const Report& report) {
  std::vector<Value> entries = DistinctEntries(value, report);
  std::erase_if(entries, [&](const Value& entry) {
    if (!entry) report.Warn(entry.line, "{} is ignored; give it a value", Quoted(entry.key));
    return !entry;
  });
  return entries;
}

std::vector<Value> ReadList(const Value& value, const Report& report) {
  if (!Expect(value, Element::Kind::kList, report)) return {};
  std::vector<Value> items;
  for (const Value& item : value.node->children) {
    if (item) {
      items.push_back(item);
    } else {
      report.Warn(value.line, "{} has an empty item, which is ignored; remove it", Subject(value));
    }
  }
  return items;
}

std::vector<std::string> ReadWords(const Value& value, const Report& report) {
  if (!Expect(value, Element::Kind::kList, report)) return {};
  std::vector<std::string> words;
  for (const Value& item : value.node->children) {
    if (!item)
      report.Error(value.line, "{} has an item that is empty, ~ or null; put it in quotes",
                   Subject(value));
    words.push_back(ReadText(item, report).value_or(""));
  }
  return words;
}

std::vector<std::string> ReadCommand(const Value& value, const Report& report) {
  if (!value || value.node->kind == Element::Kind::kList) return ReadWords(value, report);
  report.Error(value.line,
               "{} must be a list of words, such as [python, train.py]; for a shell, write "
               "[sh, -c, 'SCRIPT']",
               Subject(value));
  return {};
}

std::optional<std::string> ReadText(const Value& value, const Report& report) {
  if (!Expect(value, Element::Kind::kScalar, report)) return std::nullopt;
  return value.node->text;
}

std::optional<bool> ReadFlag(const Value& value, const Report& report) {
  const std::optional<std::string> text = ReadText(value, report);
  if (!text) return std::nullopt;
  const std::string word = Lower(*text);
  if (word == "yes" || word == "on" || word == "y") return true;
  if (word == "no" || word == "off" || word == "n") return false;
  if (word != "true" && word != "false") {
    report.Error(value.line, "{} cannot be {}; write true or false", Subject(value), Quoted(*text));
    return std::nullopt;
  }
  return IsUnquoted(value, report) ? std::optional(word == "true") : std::nullopt;
}

std::optional<double> ReadNumber(const Value& value, const Report& report) {
  const std::optional<std::string> text = ReadText(value, report);
  if (!text) return std::nullopt;
  const std::optional<double> number = ParseNumber(*text);
  if (!number || *number < 0) {
    report.Error(value.line, "{} cannot be {}; write a number that is not negative", Subject(value),
                 Quoted(*text));
    return std::nullopt;
  }
  return IsUnquoted(value, report) ? number : std::nullopt;
}

std::optional<std::int64_t> ReadCount(const Value& value, const Report& report) {
  const std::optional<double> number = ReadNumber(value, report);
  if (!number) return std::nullopt;
  const auto count = static_cast<std::int64_t>(std::min(*number, double{kMaxQuantity}));
  if (*number != std::floor(*number)) {
    report.Warn(value.line, "{} is rounded down to {}; write a whole number", Subject(value),
                count);
  }
  return count;
}

std::optional<std::string_view> Resembling(std::string_view word,
                                           std::span<const std::string_view> known) {
  constexpr std::size_t kLongestWord = 64;
  if (word.size() > kLongestWord) return std::nullopt;
  std::string plain = Lower(word);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  std::optional<std::string_view> best;
  std::size_t best_distance = plain.size() < 4 ? 2 : 3;
  for (const std::string_view candidate : known) {
    const std::size_t distance = EditDistance(plain, candidate);
    if (distance >= best_distance) continue;
    best = candidate;
    best_distance = distance;
  }
  return best;
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  absl::AsciiStrToLower(&lower);
  return lower;
}

}  // namespace muster::config
