#include "config/fleet_provider.h"

#include <algorithm>
#include <array>
#include <charconv>

#include <nlohmann/json.hpp>

#include "config/bounds.h"
#include "config/fleet_values.h"

namespace muster::config {
namespace {

using nlohmann::json;
using std::filesystem::path;

constexpr std::size_t kMaxNamespaceBytes = 63;
constexpr auto kOwnVariables = std::to_array<std::string_view>(
    {"MUSTER_FLEET", "MUSTER_WORKER", "MUSTER_SERVER", "MUSTER_TOKEN", "MUSTER_PARTITION"});

std::string Resolve(const Value& place, std::string_view file, const path& directory,
                    const Report& report) {
  if (file.empty() || file.starts_with('/')) return std::string(file);
  if (file.starts_with("~/") || !directory.is_absolute()) {
    report.Error(place.line, "the server cannot tell where {} is; write the path in full",
                 Quoted(file));
    return std::string(file);
  }
  std::string resolved = directory / file.substr(file.starts_with("./") ? 2 : 0);
  CheckString(place, directory.native(), report);
  return resolved;
}

std::vector<std::string> ReadProgram(const Value& value, const Report& report) {
  const std::size_t errors_before = report.errors();
  std::vector<std::string> words = ReadCommand(value, report);
  for (const std::string& word : words) CheckString(value, word, report);
  if (value && report.errors() == errors_before && (words.empty() || words.front().empty())) {
    report.Error(value.line, "{} names no program; write [PROGRAM, ARGUMENT...]", value.key);
  }
  return words;
}

// One that the server runs.
std::vector<std::string> ReadLocalProgram(const Value& value, const path& directory,
                                          const Report& report) {
  std::vector<std::string> words = ReadProgram(value, report);
  for (std::string& word : words) {
    const bool is_path = &word == words.data() ? word.contains('/')
                                               : word.starts_with("./") || word.starts_with("../");
    if (is_path) word = Resolve(value, word, directory, report);
  }
  return words;
}

Environment ReadEnvironment(const Value& value, const Report& report) {
  Environment environment;
  for (const Value& entry : ReadNamedEntries(value, report)) {
    if (entry.key.contains('=')) {
      report.Error(entry.line, "{} is not a variable's name; write NAME: VALUE", Quoted(entry.key));
    } else if (std::ranges::find(kOwnVariables, entry.key) != kOwnVariables.end()) {
      report.Error(entry.line, "Muster sets {} for each worker; remove it", entry.key);
    }
    environment.emplace(entry.key, ReadString(entry, report));
  }
  return environment;
}

ProcessProvider ReadProcess(const Value& value, const path& directory, const Report& report) {
  const Fields fields(value, {"command", "env"}, report);
  return {.command = ReadLocalProgram(fields["command"], directory, report),
          .env = ReadEnvironment(fields["env"], report)};
}

CommandProvider ReadScripts(const Value& value, const path& directory, const Report& report) {
  const Fields fields(value, {"start", "stop", "env", "timeout"}, report);
  Require(fields, "start", "[./start-vm]", report);
  CommandProvider provider{.start = ReadLocalProgram(fields["start"], directory, report),
                           .stop = ReadLocalProgram(fields["stop"], directory, report),
                           .env = ReadEnvironment(fields["env"], report)};
  provider.timeout = ReadPositiveDuration(fields["timeout"], report).value_or(provider.timeout);
  return provider;
}

// As kubectl types it. A file's mode is usually in octal.
json ScalarJson(const Element& scalar) {
  const std::string& text = scalar.text;
  if (scalar.style != Element::Style::kPlain) return text;
  const std::string word = Lower(text);
  if (word == "true" || word == "false") return word == "true";
  if (text.starts_with('0')) {
    std::int64_t octal = 0;
    const char* const end = text.data() + text.size();
    const auto [stop, error] =
        std::from_chars(text.data() + (text.starts_with("0o") ? 2 : 0), end, octal, 8);
    if (error == std::errc() && stop == end) return octal;
  }
  const json number = json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : json(text);
}

json ToJson(const Value& value, std::size_t depth, const Report& report) {
  if (!value) return nullptr;
  if (depth > kMaxPodDepth) {
    report.Error(value.line, "pod is nested more than {} deep; flatten it", kMaxPodDepth);
    return nullptr;
  }
  const Element& element = *value.node;
  if (element.kind == Element::Kind::kScalar) {
    return CheckString(value, element.text, report) ? ScalarJson(element) : json();
  }
  if (element.kind == Element::Kind::kList) {
    json list = json::array();
    for (const Value& item : ReadList(value, report)) {
      list.push_back(ToJson(item, depth + 1, report));
    }
    return list;
  }
  json object = json::object();
  for (const Value& entry : ReadEntries(value, report)) {
    if (!CheckString(entry, entry.key, report)) continue;
    object[std::string(entry.key)] = ToJson(entry, depth + 1, report);
  }
  return object;
}

std::string ReadPod(const Value& value, const Report& report) {
  const Fields fields(value, {"metadata", "spec"}, report);
  json pod = json::object();
  for (const char* key : {"metadata", "spec"}) {
    const Value part = fields[key];
    if (!part) continue;
    pod[key] = ToJson(part, 1, report);
    if (!pod[key].is_object()) report.Error(part.line, "{} must be a mapping, as in a Pod", key);
  }
  return pod.empty() ? "" : pod.dump();
}

KubernetesProvider ReadKubernetes(const Value& value, const path& directory, const Report& report) {
  const Fields fields(value,
                      {"namespace", "image", "kubeconfig", "context", "server", "command", "env",
                       "service_account", "node_selector", "image_pull_secrets", "pod"},
                      report);
  Require(fields, "image", "example/worker:v1", report);
  const Value kubeconfig = fields["kubeconfig"];
  KubernetesProvider provider{
      .namespace_name = ReadLabel(fields["namespace"], report),
      .image = ReadString(fields["image"], report),
      .kubeconfig = Resolve(kubeconfig, ReadString(kubeconfig, report), directory, report),
      .context = ReadString(fields["context"], report),
      .server = ReadString(fields["server"], report),
      .command = ReadProgram(fields["command"], report),
      .env = ReadEnvironment(fields["env"], report),
      .service_account = ReadLabel(fields["service_account"], report),
      .node_selector = ReadLabels(fields["node_selector"], report),
      .pod = ReadPod(fields["pod"], report)};
  for (const Value& item : ReadList(fields["image_pull_secrets"], report)) {
    provider.image_pull_secrets.push_back(ReadLabel(item, report));
  }
  if (const Value image = fields["image"];
      image && image.node->kind == Element::Kind::kScalar && image.node->text.empty()) {
    report.Error(image.line, "image is empty; name one that has muster in it");
  }
  const std::string& name = provider.namespace_name;
  if (!name.empty() && !IsDnsLabel(name, kMaxNamespaceBytes)) {
    report.Error(fields["namespace"].line,
                 "{} is not a namespace; write up to {} lower-case letters, digits and hyphens",
                 Quoted(name), kMaxNamespaceBytes);
  }
  return provider;
}

}  // namespace

std::optional<ProviderSettings> ReadProvider(const Value& value, const path& directory,
                                             const Report& report) {
  if (!value) return std::nullopt;
  const std::size_t errors_before = report.errors();
  const bool is_mapping = value.node->kind == Element::Kind::kMap;
  const Fields fields(is_mapping ? value : Value(), {"process", "command", "kubernetes"}, report);
  std::optional<ProviderSettings> provider;
  const auto read = [&](std::string_view key, const auto& reader) {
    const Value settings = fields[key];
    if (!settings) return;
    if (provider) {
      report.Error(settings.line, "the fleet has the provider {} too; keep one", NameOf(*provider));
    }
    provider = reader(settings, directory, report);
  };
  read("process", ReadProcess);
  read("command", ReadScripts);
  read("kubernetes", ReadKubernetes);
  if (!provider && report.errors() == errors_before) {
    report.Error(value.line,
                 "provider needs one of these under it: \"process: {{}}\", \"command: {{start: "
                 "[PROGRAM]}}\" or \"kubernetes: {{image: IMAGE}}\"");
  }
  return report.errors() == errors_before ? provider : std::nullopt;
}

}  // namespace muster::config
