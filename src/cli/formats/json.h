#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

namespace muster::cli {

// A JSON value, built to be printed. Fields keep their order.
class Json {
 public:
  using Field = std::pair<std::string_view, Json>;

  // These convert implicitly, so that a list of fields reads as data.
  Json() = default;  // null
  // Bytes that are not UTF-8 become U+FFFD.
  Json(const std::string& text);
  Json(const char* text) : Json(std::string(text)) {}
  template <typename Scalar>
    requires std::is_arithmetic_v<Scalar>
  Json(Scalar scalar) : text_(fmt::format("{}", scalar)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json Object(std::initializer_list<Field> fields = {});

  template <typename Range, typename Convert>
  static Json Array(const Range& range, const Convert& convert) {
    Json array;
    array.text_ = "[]";
    for (const auto& element : range) array.Append(Json(convert(element)).text_);
    return array;
  }

  // These two are for objects.
  Json& Add(std::string_view name, const Json& value);
  // Adds NAME as text, and NAME_base64 too if that loses bytes.
  Json& AddBytes(std::string_view name, const std::string& bytes);

  // On one line, with its newline.
  [[nodiscard]] std::string Line() const { return text_ + '\n'; }

 private:
  void Append(std::string_view member);

  std::string text_ = "null";
};

}  // namespace muster::cli
