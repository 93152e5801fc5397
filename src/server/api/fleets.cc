#include "base/limits.h"
#include "base/words.h"
#include "client/wire.h"
#include "config/fleet_file.h"
#include "config/fleet_settings.h"
#include "server/api/findings.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

static_assert(Number(core::Scheduling::kPacked) == v1::SCHEDULING_PACKED &&
              Number(core::Scheduling::kDistributed) == v1::SCHEDULING_DISTRIBUTED);

const core::Template& TemplateOfFile(const core::FleetRecord& fleet) {
  return fleet.templates.rbegin()->second.made_from;
}

void Fill(v1::Autoscale::Amount& wire, core::Amount amount) {
  wire.set_value(amount.value);
  wire.set_is_percent(amount.is_percent);
}

void Fill(v1::Autoscale& wire, const core::Autoscale& autoscale) {
  wire.set_min(autoscale.min);
  wire.set_max(autoscale.max);
  Fill(*wire.mutable_min_idle(), autoscale.min_idle);
  Fill(*wire.mutable_max_idle(), autoscale.max_idle);
}

void Fill(v1::Fleet& wire, const core::FleetRecord& record) {
  wire.set_name(record.name);
  wire.set_scheduling(static_cast<v1::Scheduling>(record.policy.scheduling));
  if (record.policy.autoscale) {
    Fill(*wire.mutable_autoscale(), *record.policy.autoscale);
  } else {
    wire.set_size(record.policy.size);
  }
  if (record.size_by_hand) wire.set_size_by_hand(*record.size_by_hand);
  wire.set_deleting(record.is_deleted);
  const core::Template& made_from = TemplateOfFile(record);
  wire.set_deployment(made_from.worker.target.deployment);
  wire.set_version(made_from.worker.target.version);
  if (const auto settings = config::DecodeFleetSettings(made_from.settings)) {
    wire.set_provider(std::string(config::NameOf(settings->provider)));
  }
  wire.set_reason(client::ToMessageText(record.reason));
  wire.set_scaled_unix_ms(ToUnixMillis(record.scaled_at));
  wire.set_problem(client::ToMessageText(record.problem));
}

v1::Fleet Described(const core::FleetView& fleet, const Backend& backend) {
  v1::Fleet wire;
  Fill(wire, fleet.record);
  wire.set_partition(backend.partition);
  wire.set_desired(fleet.desired);
  wire.set_demand(fleet.demand.workers);
  wire.set_waiting_tasks(fleet.demand.waiting_tasks);
  wire.set_unserved_tasks(fleet.demand.unserved_tasks);
  wire.set_starting(fleet.starting);
  wire.set_idle(fleet.idle);
  wire.set_busy(fleet.busy);
  wire.set_draining(fleet.draining);
  wire.set_stopping(fleet.stopping);
  wire.set_outdated(fleet.outdated);
  wire.set_nodes(fleet.nodes);
  wire.set_next_start_unix_ms(ToUnixMillis(fleet.next_start_at.value_or(WallTime())));
  return wire;
}

void Fill(v1::WorkerTemplate& wire, const core::WorkerProfile& profile,
          const config::FleetSettings& settings) {
  client::ToWire(profile.capacity, *wire.mutable_capacity());
  wire.mutable_labels()->insert(profile.labels.begin(), profile.labels.end());
  wire.set_size(profile.size);
  wire.set_generation(profile.generation);
  wire.set_deployment(profile.target.deployment);
  wire.set_version(profile.target.version);
  if (settings.prefetch) wire.set_prefetch(*settings.prefetch);
  wire.set_run_as(settings.run_as);
  wire.set_trust_users(settings.trust_users);
  wire.set_sandbox(settings.sandbox);
}

struct Applied {
  std::optional<core::FleetRecord> before;
  core::FleetView after;

  [[nodiscard]] bool IsChange() const {
    return !before || before->is_deleted || before->size_by_hand ||
           before->policy != after.record.policy ||
           TemplateOfFile(*before) != TemplateOfFile(after.record);
  }
};

Result<Applied> Apply(const Call& call, engine::Partition& partition, const core::FleetSpec& spec) {
  Applied applied;
  for (core::FleetView& fleet : partition.core().Fleets(spec.name, /*with_members=*/false)) {
    applied.before = std::move(fleet.record);
  }
  MUSTER_ASSIGN(applied.after, partition.core().ApplyFleet(spec));
  if (applied.IsChange()) {
    const std::string action = applied.before ? "changed" : "created";
    partition.Record(call.Deed(store::Subject::kFleet, spec.name, action, "is " + action));
  }
  return applied;
}

Result<Backend*> PartitionOf(const config::FleetFile& file, const Call& call) {
  if (!file.partition) return &call.backend;
  if (Backend* backend = call.site.partitions.Find(*file.partition)) return backend;
  return Fail(Code::kNotFound,
              "the file names the partition {}, and there is none; `muster partitions` lists them",
              *file.partition);
}

bool IsOutOfReach(const Site& site, const core::Template& made_from) {
  const auto settings = config::DecodeFleetSettings(made_from.settings);
  if (!site.is_loopback || !settings) return false;
  const auto* kubernetes = std::get_if<config::KubernetesProvider>(&settings->provider);
  return kubernetes != nullptr && kubernetes->server.empty();
}

}  // namespace

std::string PartitionFor(const Call& call, const v1::ApplyFleetRequest& request) {
  const config::FleetFile file = config::ParseFleetFile(request.text(), request.directory());
  return PartitionOf(file, call).value_or(&call.backend)->partition;
}

Result<v1::ApplyFleetResponse> Handle(const Call& call, const v1::ApplyFleetRequest& request) {
  const config::FleetFile file = config::ParseFleetFile(request.text(), request.directory());
  const std::string file_name = request.file_name().empty() ? "fleet.yaml" : request.file_name();
  if (!file.errors.empty()) {
    return Refusal(file_name, file.errors, "mend these to see them");
  }
  MUSTER_ASSIGN(Backend* const backend, PartitionOf(file, call));
  MUSTER_ASSIGN(const Applied applied, backend->engine.Call([&](engine::Partition& partition) {
    return Apply(call, partition, file.spec);
  }));

  v1::ApplyFleetResponse response;
  *response.mutable_fleet() = Described(applied.after, *backend);
  response.set_changed(applied.IsChange());
  response.set_created(!applied.before);
  for (const config::Finding& warning : file.warnings) {
    response.add_warnings(LineOf(file_name, warning));
  }
  if (applied.before && applied.before->size_by_hand) {
    response.add_warnings(fmt::format("it had been scaled by hand to {}; now the file decides",
                                      Counted(*applied.before->size_by_hand, "worker")));
  }
  if (IsOutOfReach(call.site, file.spec.made_from)) {
    response.add_warnings(
        fmt::format("the server listens only on {}, which Pods cannot usually reach; give it "
                    "another --listen, or give the provider a `server`",
                    call.site.address));
  }
  return response;
}

Result<v1::Fleet> Handle(const Call& call, const v1::ScaleFleetRequest& request) {
  MUSTER_TRY(CheckName("the fleet's name", request.name()));
  // It would otherwise be 0, and stop every worker.
  if (!request.has_size())
    return Fail(Code::kInvalid, "say what `size` the fleet is to have, from 0 up");
  if (request.size() < 0 || request.size() > kMaxFleetSize) {
    return Fail(Code::kInvalid, "the size is {}; it must be from 0 to {}", request.size(),
                kMaxFleetSize);
  }
  MUSTER_ASSIGN(const auto fleet, call.backend.engine.Call([&](engine::Partition& partition) {
    auto scaled = partition.core().ScaleFleet(request.name(), request.size());
    if (scaled) {
      partition.Record(call.Deed(store::Subject::kFleet, request.name(), "scaled",
                                 "is scaled to " + Counted(request.size(), "worker")));
    }
    return scaled;
  }));
  return Described(fleet, call.backend);
}

Result<v1::Fleet> Handle(const Call& call, const v1::DeleteFleetRequest& request) {
  MUSTER_TRY(CheckName("the fleet's name", request.name()));
  MUSTER_ASSIGN(const auto fleet, call.backend.engine.Call([&](engine::Partition& partition) {
    auto deleted = partition.core().DeleteFleet(request.name());
    if (deleted)
      partition.Record(call.Deed(store::Subject::kFleet, request.name(), "deleted", "is deleted"));
    return deleted;
  }));
  return Described(fleet, call.backend);
}

Result<v1::ListFleetsResponse> Handle(const Call& call, const v1::ListFleetsRequest& request) {
  const std::string& name = request.name();
  MUSTER_TRY(CheckText("the fleet's name", name));
  MUSTER_ASSIGN(const auto fleets, call.backend.engine.Call([&](engine::Partition& partition) {
    return Result<std::vector<core::FleetView>>(
        partition.core().Fleets(name, /*with_members=*/false));
  }));
  if (fleets.empty() && !name.empty()) {
    return Fail(Code::kNotFound, "there is no fleet {}; `muster fleet list` lists them", name);
  }
  v1::ListFleetsResponse response;
  for (const core::FleetView& each : fleets) *response.add_fleets() = Described(each, call.backend);
  return response;
}

Result<v1::GetTemplateResponse> Handle(const Call& call, const v1::GetTemplateRequest& request) {
  MUSTER_TRY(CheckName("the fleet's name", request.fleet()));
  MUSTER_TRY(CheckName("the worker's name", request.worker()));
  MUSTER_ASSIGN(const auto made_from, call.backend.engine.Call([&](engine::Partition& partition) {
    return partition.core().TemplateOf(request.fleet(), request.worker());
  }));
  v1::GetTemplateResponse response;
  response.set_retired(!made_from);
  if (!made_from) return response;
  MUSTER_ASSIGN(const auto settings, config::DecodeFleetSettings(made_from->settings));
  Fill(*response.mutable_worker(), made_from->worker, settings);
  return response;
}

}  // namespace muster::server
