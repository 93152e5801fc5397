#include "cli/formats/json.h"

#include <absl/strings/escaping.h>
#include <nlohmann/json.hpp>

#include "client/text.h"

namespace muster::cli {

Json::Json(const std::string& text)
    : text_(nlohmann::json(text).dump(/*indent=*/-1, /*indent_char=*/' ', /*ensure_ascii=*/false,
                                      nlohmann::json::error_handler_t::replace)) {}

Json Json::Object(std::initializer_list<Field> fields) {
  Json object;
  object.text_ = "{}";
  for (const auto& [name, value] : fields) object.Add(name, value);
  return object;
}

Json& Json::Add(std::string_view name, const Json& value) {
  Append(Json(std::string(name)).text_ + ':' + value.text_);
  return *this;
}

Json& Json::AddBytes(std::string_view name, const std::string& bytes) {
  Add(name, bytes);
  return IsUtf8(bytes) ? *this : Add(fmt::format("{}_base64", name), absl::Base64Escape(bytes));
}

void Json::Append(std::string_view member) {
  const char closing = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_ += member;
  text_ += closing;
}

}  // namespace muster::cli
