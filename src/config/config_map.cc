#include "config/config_map.h"

#include <algorithm>

#include "config/strict.h"

namespace muster::config {
namespace {

constexpr std::string_view kPolicyGroup = "service.policyGroup";

// Null if `map` is not one.
const Value* Find(const Value& map, std::string_view key) {
  if (!map || map.node->kind != Element::Kind::kMap) return nullptr;
  const auto found = std::ranges::find(map.node->children, key, &Value::key);
  return found == map.node->children.end() ? nullptr : &*found;
}

Value Get(const Value& map, std::string_view key) {
  const Value* found = Find(map, key);
  return found == nullptr ? Value{.line = map.line, .key = key} : *found;
}

}  // namespace

bool IsKubernetesObject(const Value& root) {
  return Find(root, "partitions") == nullptr &&
         (Get(root, "kind") || Get(root, "data") || Get(root, "binaryData"));
}

std::optional<Document> OpenConfigMap(const Value& root, const Report& report) {
  const std::size_t errors_before = report.errors();
  const std::string kind = ReadText(Get(root, "kind"), report).value_or("ConfigMap");
  if (kind != "ConfigMap") {
    report.Error(Get(root, "kind").line, "this is a {}; give a ConfigMap, or a bare queues.yaml",
                 Quoted(kind));
    return std::nullopt;
  }
  const Fields object(root, {"apiVersion", "kind", "metadata", "data", "binaryData", "immutable"},
                      report);
  const Value data = object["data"];
  const std::string key = ReadText(Get(data, kPolicyGroup), report).value_or("queues") + ".yaml";
  for (const Value& entry : ReadEntries(data, report)) {
    if (entry.key == key || entry.key == kPolicyGroup) continue;
    report.Warn(entry.line, "{} is ignored, as only {} is read; keep it only for YuniKorn",
                Quoted(entry.key), Printable(key));
  }
  for (const std::string& packed : {key + ".gz", key}) {
    const Value value = Get(object["binaryData"], packed);
    if (!value) continue;
    report.Error(value.line,
                 "the queues are in binaryData; unpack them with \"base64 -d | gunzip\", and give "
                 "that file");
    return std::nullopt;
  }
  const Value* value = Find(data, key);
  if (value == nullptr) {
    if (report.errors() == errors_before) {
      report.Error(data.line, "the ConfigMap has no {}; put the queues under that key in data",
                   Printable(key));
    }
    return std::nullopt;
  }
  if (!*value) return LoadDocument("", {.first_line = value->line}, report);
  const Element& text = *value->node;
  if (text.kind != Element::Kind::kScalar) {
    report.Error(value->line, "{0} must be text; write \"{0}: |\"", Printable(key));
    return std::nullopt;
  }
  const bool is_block = text.style == Element::Style::kLiteralBlock;
  return LoadDocument(
      text.text, {.first_line = text.line + (is_block ? 1 : 0), .keeps_lines = is_block}, report);
}

}  // namespace muster::config
