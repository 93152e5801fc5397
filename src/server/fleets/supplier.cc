#include "server/fleets/supplier.h"

#include "providers/command/command_provider.h"
#include "providers/kubernetes/kubernetes_provider.h"

namespace muster::server {
namespace {

using Made = std::unique_ptr<providers::Provider>;

Made Make(const config::ProcessProvider& /*kind*/, const Supplier::Setting& setting) {
  return providers::MakeProcessProvider(setting.paths, setting.report);
}

Made Make(const config::CommandProvider& /*kind*/, const Supplier::Setting& setting) {
  return providers::MakeCommandProvider(setting.paths.state_directory, setting.report);
}

Made Make(const config::KubernetesProvider& /*kind*/, const Supplier::Setting& setting) {
  return providers::MakeKubernetesProvider(setting.report);
}

}  // namespace

Result<> Supplier::Converge(const core::FleetView& fleet) {
  const core::FleetRecord& record = fleet.record;
  std::map<core::TemplateId, Kind*> kind_of;
  for (const auto& [id, each] : record.templates) {
    MUSTER_ASSIGN(const auto settings, config::DecodeFleetSettings(each.made_from.settings));
    kind_of[id] = &KindFor(record.name, settings.provider);
  }
  for (const auto& [id, kind] : kind_of) {
    kind->is_needed = true;
    kind->wanted.scheduling = record.policy.scheduling;
  }
  for (const core::MemberView& member : fleet.members) {
    const core::TemplateId id = member.record.made_from;
    kind_of.at(id)->wanted.members.push_back(
        {.view = member, .made_from = &record.templates.at(id).made_from});
  }
  TellProviders();
  return {};
}

void Supplier::Dismiss() { TellProviders(); }

Supplier::Kind& Supplier::KindFor(const std::string& fleet,
                                  const config::ProviderSettings& settings) {
  Kind& kind = kinds_[config::NameOf(settings)];
  if (kind.provider) return kind;
  const Directions& directions = setting_.directions;
  const bool is_here = std::holds_alternative<config::ProcessProvider>(settings);
  kind.provider = std::visit([&](const auto& each) { return Make(each, setting_); }, settings);
  kind.own_server = is_here ? directions.from_here : directions.from_afar;
  kind.wanted = {
      .fleet = fleet,
      .access = {.token = token_, .partition = setting_.partition, .tls_ca = directions.tls_ca},
      .tenure = setting_.tenure};
  return kind;
}

// One that is no longer needed hears once that it has no members, so that it can tidy up.
void Supplier::TellProviders() {
  for (auto& [name, kind] : kinds_) {
    kind.wanted.access.server = kind.own_server;
    for (const std::string& other : setting_.other_servers)
      kind.wanted.access.server += "," + other;
    kind.provider->Converge(kind.wanted);
  }
  std::erase_if(kinds_, [](const auto& each) { return !each.second.is_needed; });
  for (auto& [name, kind] : kinds_) {
    kind.wanted.members.clear();
    kind.is_needed = false;
  }
}

}  // namespace muster::server
