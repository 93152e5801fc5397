#include "config/fleet_settings.h"

#include <array>

#include <nlohmann/json.hpp>

namespace muster::config {
namespace {

using nlohmann::json;

// In the order of ProviderSettings.
constexpr std::array kProviderNames = {"process", "command", "kubernetes"};

// Each of these calls `visit` with the stored name of each field, and the field.
void ForEachField(ProcessProvider& provider, const auto& visit) {
  visit("command", provider.command);
  visit("env", provider.env);
}

void ForEachField(CommandProvider& provider, const auto& visit) {
  visit("start", provider.start);
  visit("stop", provider.stop);
  visit("env", provider.env);
  std::int64_t micros = provider.timeout.count();
  visit("timeout_us", micros);
  provider.timeout = Duration(micros);
}

void ForEachField(KubernetesProvider& provider, const auto& visit) {
  visit("namespace", provider.namespace_name);
  visit("image", provider.image);
  visit("kubeconfig", provider.kubeconfig);
  visit("context", provider.context);
  visit("server", provider.server);
  visit("command", provider.command);
  visit("env", provider.env);
  visit("service_account", provider.service_account);
  visit("node_selector", provider.node_selector);
  visit("image_pull_secrets", provider.image_pull_secrets);
  visit("pod", provider.pod);
}

void ForEachField(FleetSettings& settings, const auto& visit) {
  visit("run_as", settings.run_as);
  visit("trust_users", settings.trust_users);
  visit("sandbox", settings.sandbox);
  std::visit([&](auto& provider) { ForEachField(provider, visit); }, settings.provider);
}

std::optional<ProviderSettings> ProviderNamed(std::string_view name) {
  for (const ProviderSettings& provider : std::to_array<ProviderSettings>(
           {ProcessProvider(), CommandProvider(), KubernetesProvider()})) {
    if (NameOf(provider) == name) return provider;
  }
  return std::nullopt;
}

}  // namespace

// Keys are sorted, and what is empty is left out, so that a new field replaces no workers.
std::string Encode(const FleetSettings& settings) {
  json object = {{"provider", NameOf(settings.provider)}};
  if (settings.prefetch) object["prefetch"] = *settings.prefetch;
  FleetSettings copy = settings;
  ForEachField(copy, [&]<typename T>(const char* name, const T& field) {
    if (field != T()) object[name] = field;
  });
  return object.dump(/*indent=*/-1, /*indent_char=*/' ', /*ensure_ascii=*/false,
                     json::error_handler_t::replace);
}

Result<FleetSettings> DecodeFleetSettings(std::string_view encoded) {
  try {
    const json object = json::parse(encoded);
    const auto name = object.at("provider").get<std::string>();
    const std::optional<ProviderSettings> provider = ProviderNamed(name);
    if (!provider) return Fail(Code::kDamaged, "this version of Muster has no provider {}", name);
    FleetSettings settings{.provider = *provider};
    if (object.contains("prefetch")) settings.prefetch = object["prefetch"].get<std::uint32_t>();
    ForEachField(settings, [&](const char* key, auto& field) {
      if (object.contains(key)) object[key].get_to(field);
    });
    return settings;
  } catch (const json::exception&) {
    return Fail(Code::kDamaged, "the fleet's settings cannot be read; apply its file again");
  }
}

std::string_view NameOf(const ProviderSettings& provider) {
  return kProviderNames.at(provider.index());
}

}  // namespace muster::config
