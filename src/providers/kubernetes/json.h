#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

// Reads what other programs wrote without throwing: a part that is missing, or is of the wrong
// type, reads as empty. It is slow to compile, so it is for .cc files alone.
namespace muster::providers::kubernetes {

using Json = nlohmann::json;

inline Json Parse(std::string_view text) {
  return Json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
}

inline std::string Print(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

// At(pod, "metadata", "name")
template <typename... Keys>
const Json& At(const Json& json, const char* key, Keys... rest) {
  static const Json kNothing;
  const auto found = json.find(key);
  if (found == json.end()) return kNothing;
  if constexpr (sizeof...(rest) > 0) return At(*found, rest...);
  return *found;
}

template <typename... Keys>
std::string TextAt(const Json& json, Keys... keys) {
  const Json& part = At(json, keys...);
  return part.is_string() ? part.get<std::string>() : std::string();
}

template <typename... Keys>
int NumberAt(const Json& json, Keys... keys) {
  const Json& part = At(json, keys...);
  return part.is_number_integer() ? part.get<int>() : 0;
}

}  // namespace muster::providers::kubernetes
