#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/document.h"
#include "config/report.h"

// Values of the shape that is expected. Any other shape is an error, and then reads as absent.
namespace muster::config {

// A mapping with known keys. A misspelt one is an error, but then stands for the key that it
// resembles, so that the key is not also reported as missing.
class Fields {
 public:
  Fields(const Value& value, const std::vector<std::string_view>& keys, const Report& report);

  // If it is absent, its line is the mapping's.
  Value operator[](std::string_view key) const;
  // Whether a key that is absent was surely left out, and not lost to an error.
  [[nodiscard]] bool intact() const { return intact_; }

 private:
  std::vector<Value> values_;
  int line_;
  bool intact_ = true;
};

// A mapping with any keys, less those that are null.
std::vector<Value> ReadEntries(const Value& value, const Report& report);
std::vector<Value> ReadList(const Value& value, const Report& report);
// Unlike ReadList, these refuse a null: to drop a word of a command would run another command.
std::vector<std::string> ReadWords(const Value& value, const Report& report);
std::vector<std::string> ReadCommand(const Value& value, const Report& report);

std::optional<std::string> ReadText(const Value& value, const Report& report);
std::optional<bool> ReadFlag(const Value& value, const Report& report);
std::optional<double> ReadNumber(const Value& value, const Report& report);
// From 0, and clamped to kMaxQuantity.
std::optional<std::int64_t> ReadCount(const Value& value, const Report& report);

// Which of `known` was probably meant by `word`.
std::optional<std::string_view> Resembling(std::string_view word,
                                           std::span<const std::string_view> known);

std::string Lower(std::string_view text);

}  // namespace muster::config
