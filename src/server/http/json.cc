#include "server/http/json.h"

#include <cmath>
#include <map>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <nlohmann/json.hpp>

#include "client/outcome.h"
#include "client/text.h"

namespace muster::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::EnumDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;
using In = nlohmann::json;
using Out = nlohmann::ordered_json;

constexpr int kMaxDepth = 16;
// A tree of them takes twenty times the memory of its text.
constexpr std::size_t kMaxValues = 2'000'000;
constexpr std::size_t kMostShownBytes = 80;
constexpr double kMostExactReal = 0x1p53;

std::string Dump(const Out& json) {
  return json.dump(-1, ' ', false, Out::error_handler_t::replace);
}

Out Write(const Message& message);

// `index` counts only if the field is repeated.
Out WriteValue(const Message& message, const Field& field, int index = 0) {
  const Reflection& reflection = *message.GetReflection();
  const auto get = [&](auto one, auto of_many) {
    return field.is_repeated() ? (reflection.*of_many)(message, &field, index)
                               : (reflection.*one)(message, &field);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32: return get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case Field::CPPTYPE_INT64: return get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case Field::CPPTYPE_UINT32: return get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32);
    case Field::CPPTYPE_UINT64: return get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64);
    case Field::CPPTYPE_DOUBLE: return get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case Field::CPPTYPE_BOOL: return get(&Reflection::GetBool, &Reflection::GetRepeatedBool);
    case Field::CPPTYPE_FLOAT:  // By way of its shortest digits, or 33.3 would be 33.29999923.
      return ToNumber<double>(
                 fmt::to_string(get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat)))
          .value_or(0);
    case Field::CPPTYPE_ENUM: {
      const std::string name = JsonNameOf(*get(&Reflection::GetEnum, &Reflection::GetRepeatedEnum));
      return name.empty() ? Out() : Out(name);
    }
    case Field::CPPTYPE_STRING: {
      std::string bytes = get(&Reflection::GetString, &Reflection::GetRepeatedString);
      return IsUtf8(bytes) ? Out(std::move(bytes)) : Out{{"base64", absl::Base64Escape(bytes)}};
    }
    case Field::CPPTYPE_MESSAGE: break;
  }
  return Write(field.is_repeated() ? reflection.GetRepeatedMessage(message, &field, index)
                                   : reflection.GetMessage(message, &field));
}

// Null if it is unset.
Out WriteField(const Message& message, const Field& field) {
  const Reflection& reflection = *message.GetReflection();
  if (!field.is_repeated()) {
    if (field.has_presence() && !reflection.HasField(message, &field)) return nullptr;
    return WriteValue(message, field);
  }
  Out list = Out::array();
  std::map<std::string, Out> sorted;
  for (int i = 0; i < reflection.FieldSize(message, &field); ++i) {
    if (!field.is_map()) {
      list.push_back(WriteValue(message, field, i));
      continue;
    }
    const Message& entry = reflection.GetRepeatedMessage(message, &field, i);
    sorted[entry.GetReflection()->GetString(entry, field.message_type()->map_key())] =
        WriteValue(entry, *field.message_type()->map_value());
  }
  return field.is_map() ? Out(sorted) : list;
}

Out Write(const Message& message) {
  Out object = Out::object();
  const Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    Out value = WriteField(message, *type.field(i));
    if (!value.is_null()) object[type.field(i)->name()] = std::move(value);
  }
  return object;
}

std::string Shown(std::string_view text) { return Printable(text.substr(0, kMostShownBytes)); }

std::unexpected<Error> MustBe(const std::string& place, std::string_view what) {
  return Fail(Code::kInvalid, "{} must be {}", place, what);
}

template <typename Integer>
Result<Integer> ReadInteger(const In& json, const std::string& place) {
  // Some languages write 1000.0.
  if (const double real = json.is_number_float() ? json.get<double>() : 0.5;
      real == std::trunc(real) && std::abs(real) < kMostExactReal) {
    return ReadInteger<Integer>(static_cast<std::int64_t>(real), place);
  }
  if (json.is_number_unsigned()
          ? std::in_range<Integer>(json.get<std::uint64_t>())
          : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>())) {
    return json.get<Integer>();
  }
  return MustBe(place,
                fmt::format("a whole number from {} to {}", std::numeric_limits<Integer>::min(),
                            std::numeric_limits<Integer>::max()));
}

Result<double> ReadReal(const In& json, const std::string& place) {
  if (json.is_number() && std::abs(json.get<double>()) <= std::numeric_limits<float>::max())
    return json.get<double>();
  return MustBe(place, "a number");
}

Result<bool> ReadBool(const In& json, const std::string& place) {
  if (json.is_boolean()) return json.get<bool>();
  return MustBe(place, "true or false");
}

Result<int> ReadEnum(const In& json, const EnumDescriptor& type, const std::string& place) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    std::string name = JsonNameOf(*type.value(i));
    if (name.empty()) continue;
    if (json == name) return type.value(i)->number();
    names.push_back(std::move(name));
  }
  return MustBe(place, fmt::format("one of {}", fmt::join(names, ", ")));
}

Result<std::string> ReadString(In& json, const Field& field, const std::string& place) {
  const bool is_text = field.type() == Field::TYPE_STRING;
  // A job is named by a string, and answers give its id as a number.
  if (json.is_number_unsigned() && (field.name() == "after" || field.name() == "job"))
    return json.dump();
  if (json.is_string() && (!is_text || IsUtf8(json.get_ref<std::string&>())))
    return std::move(json.get_ref<std::string&>());
  if (is_text) return MustBe(place, "a string, in UTF-8");
  std::string bytes;
  if (json.is_object() && json.size() == 1 && json["base64"].is_string() &&
      absl::Base64Unescape(json["base64"].get_ref<std::string&>(), &bytes)) {
    return bytes;
  }
  return MustBe(place, R"(a string, or {"base64": "..."})");
}

Result<> Read(In& json, Message& message, const std::string& place);

// It sets the field, or adds to it.
Result<> ReadValue(In& json, Message& message, const Field& field, const std::string& place) {
  const Reflection& reflection = *message.GetReflection();
  const auto put = [&]<typename T>(
                       auto value, void (Reflection::*set)(Message*, const Field*, T) const,
                       void (Reflection::*add)(Message*, const Field*, T) const) -> Result<> {
    MUSTER_TRY(value);
    (reflection.*(field.is_repeated() ? add : set))(&message, &field,
                                                    static_cast<T>(*std::move(value)));
    return {};
  };
  using R = Reflection;
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return put(ReadInteger<std::int32_t>(json, place), &R::SetInt32, &R::AddInt32);
    case Field::CPPTYPE_INT64:
      return put(ReadInteger<std::int64_t>(json, place), &R::SetInt64, &R::AddInt64);
    case Field::CPPTYPE_UINT32:
      return put(ReadInteger<std::uint32_t>(json, place), &R::SetUInt32, &R::AddUInt32);
    case Field::CPPTYPE_UINT64:
      return put(ReadInteger<std::uint64_t>(json, place), &R::SetUInt64, &R::AddUInt64);
    case Field::CPPTYPE_DOUBLE: return put(ReadReal(json, place), &R::SetDouble, &R::AddDouble);
    case Field::CPPTYPE_FLOAT: return put(ReadReal(json, place), &R::SetFloat, &R::AddFloat);
    case Field::CPPTYPE_BOOL: return put(ReadBool(json, place), &R::SetBool, &R::AddBool);
    case Field::CPPTYPE_ENUM:
      return put(ReadEnum(json, *field.enum_type(), place), &R::SetEnumValue, &R::AddEnumValue);
    case Field::CPPTYPE_STRING:
      return put(ReadString(json, field, place), &R::SetString, &R::AddString);
    case Field::CPPTYPE_MESSAGE: break;
  }
  return Read(json,
              field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                  : *reflection.MutableMessage(&message, &field),
              place);
}

Result<> ReadField(In& json, Message& message, const Field& field, const std::string& place) {
  if (json.is_null()) return {};
  const Reflection& reflection = *message.GetReflection();
  if (const auto* choice = field.real_containing_oneof()) {
    const Field* rival = reflection.GetOneofFieldDescriptor(message, choice);
    if (rival != nullptr && rival != &field)
      return Fail(Code::kInvalid, "{} cannot go with {}; give one", place, rival->name());
  }
  if (!field.is_repeated()) return ReadValue(json, message, field, place);
  if (field.is_map() ? !json.is_object() : !json.is_array())
    return MustBe(place, field.is_map() ? "an object" : "a list");
  const std::string inner = "each of " + place;
  for (auto item = json.begin(); item != json.end(); ++item) {
    if (!field.is_map()) {
      MUSTER_TRY(ReadValue(*item, message, field, item->is_object() ? place : inner));
      continue;
    }
    Message& entry = *reflection.AddMessage(&message, &field);
    In key = item.key();
    MUSTER_TRY(ReadValue(key, entry, *field.message_type()->map_key(), inner));
    MUSTER_TRY(ReadValue(*item, entry, *field.message_type()->map_value(), inner));
  }
  return {};
}

Result<const Field*> FindField(const Descriptor& type, const std::string& name) {
  if (const Field* field = type.FindFieldByName(name)) return field;
  std::vector<std::string_view> names;
  names.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names.emplace_back(type.field(i)->name());
  return Fail(Code::kInvalid, "{} has no field '{}'; it has {}", type.name(), Shown(name),
              names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", ")));
}

Result<> Read(In& json, Message& message, const std::string& place) {
  if (!json.is_object()) return MustBe(place.empty() ? "the body" : place, "a JSON object");
  for (auto item = json.begin(); item != json.end(); ++item) {
    MUSTER_ASSIGN(const Field* field, FindField(*message.GetDescriptor(), item.key()));
    MUSTER_TRY(
        ReadField(*item, message, *field, place.empty() ? item.key() : place + "." + item.key()));
  }
  return {};
}

// Before any memory is spent on it.
Result<> CheckBulk(std::string_view text) {
  std::size_t values = 0;
  int depth = 0;
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char each = text[i];
    if (each == '"') is_quoted = !is_quoted;
    if (is_quoted) {
      i += each == '\\' ? 1 : 0;
      continue;
    }
    const bool opens = each == '{' || each == '[';
    if (each == '}' || each == ']') --depth;
    if (opens && ++depth > kMaxDepth)
      return Fail(Code::kInvalid, "the body is nested more than {} deep, which no request is",
                  kMaxDepth);
    if ((opens || each == ',') && ++values > kMaxValues)
      return Fail(Code::kInvalid, "the body has more than {} values; send it in parts", kMaxValues);
  }
  return {};
}

// What that would be in a body, if it can be anything.
In FromUrl(const std::string& text, const Field& field) {
  if (field.cpp_type() == Field::CPPTYPE_STRING || field.cpp_type() == Field::CPPTYPE_ENUM)
    return text;
  if (field.cpp_type() == Field::CPPTYPE_BOOL) {
    bool is_on = true;
    return text.empty() || absl::SimpleAtob(text, &is_on) ? In(is_on) : In(text);
  }
  In value = In::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_number() ? value : In(text);
}

Result<In> Nest(const Descriptor& type, std::string_view name, const std::string& value) {
  const std::size_t dot = name.find('.');
  MUSTER_ASSIGN(const Field* field, FindField(type, std::string(name.substr(0, dot))));
  In inner;
  if (dot == name.npos) {
    inner = FromUrl(value, *field);
  } else if (field->is_map()) {
    inner[std::string(name.substr(dot + 1))] = FromUrl(value, *field->message_type()->map_value());
  } else if (field->message_type() != nullptr) {
    MUSTER_ASSIGN(inner, Nest(*field->message_type(), name.substr(dot + 1), value));
  } else {
    return Fail(Code::kInvalid, "{} has no parts; leave out what follows the dot", field->name());
  }
  In outer;
  outer[field->name()] = field->is_repeated() && !field->is_map() ? In::array({inner}) : inner;
  return outer;
}

}  // namespace

std::string JsonNameOf(const google::protobuf::EnumValueDescriptor& value) {
  const std::string& name = value.name();
  if (name.ends_with("_UNSPECIFIED")) return "";
  // The first value is one word after the prefix. One that a later release has added has no name.
  if (name.starts_with("UNKNOWN_ENUM_VALUE_")) return "unknown";
  return absl::AsciiStrToLower(name.substr(value.type()->value(0)->name().rfind('_') + 1));
}

std::string ToJson(const Message& message) { return Dump(Write(message)); }

std::string ToJson(const Error& error) {
  return Dump({{"error", {{"code", NameOf(error.code)}, {"message", error.message}}}});
}

Result<> MergeJson(std::string_view text, Message& message) {
  MUSTER_TRY(CheckBulk(text));
  In json;
  try {
    json = In::parse(text);
  } catch (const In::exception& error) {
    const std::string_view what = error.what();
    return Fail(Code::kInvalid, "the body is not JSON: {}",
                Printable(what.substr(what.find(']') + 2, 4 * kMostShownBytes)));
  }
  return Read(json, message, "");
}

Result<> MergeParameter(std::string_view name, const std::string& value, Message& message) {
  MUSTER_ASSIGN(In json, Nest(*message.GetDescriptor(), name, value));
  return Read(json, message, "");
}

}  // namespace muster::server
