#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <fmt/core.h>

#include "cli/formats/json.h"

// Small conversions that the views share.
namespace muster::cli {

// The API says "none" with a zero; JSON says it with null, and a table with an empty cell.
template <typename T>
std::optional<T> UnlessZero(T number) {
  return number == 0 ? std::nullopt : std::optional(number);
}

template <typename T>
std::string Cell(const std::optional<T>& number) {
  return number ? fmt::format("{}", *number) : "";
}

// CPUs, GPUs or seconds, which the API counts in thousandths.
inline double FromThousandths(std::int64_t millis) { return static_cast<double>(millis) / 1000; }

// RFC 3339 in UTC, to the millisecond. None for 0.
std::optional<std::string> Timestamp(std::int64_t unix_millis);
// "2m5s"
std::string Between(std::int64_t from_unix_millis, std::int64_t to_unix_millis);

// Protobuf's maps have no order.
template <typename Map>
auto Sorted(const Map& map) {
  return std::map<std::string, typename Map::mapped_type>(map.begin(), map.end());
}

template <typename Map>
Json MapJson(const Map& map) {
  Json json = Json::Object();
  for (const auto& [name, value] : Sorted(map)) json.Add(name, value);
  return json;
}

}  // namespace muster::cli
