#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>

#include "base/units.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/cluster/directory.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

using v1::ChangeWorkerRequest;

constexpr std::size_t kMostNamedJobs = 1000;

v1::ListWorkersResponse Listed(const std::vector<core::WorkerView>& workers) {
  v1::ListWorkersResponse response;
  for (const core::WorkerView& worker : workers) ToWire(worker, *response.add_workers());
  return response;
}

Result<> NameOccupants(store::Store& store, v1::ListWorkersResponse& response) {
  std::map<std::uint64_t, std::string> names;
  for (v1::Worker& worker : *response.mutable_workers()) {
    for (v1::Occupant& occupant : *worker.mutable_occupants()) {
      if (!names.contains(occupant.job())) {
        if (names.size() == kMostNamedJobs) continue;
        MUSTER_ASSIGN(const auto job, store.FindJob(JobId{occupant.job()}));
        names[occupant.job()] = job ? job->info.name : "";
      }
      occupant.set_name(names[occupant.job()]);
    }
  }
  return {};
}

store::JournalEntry DeedOf(const Call& call, const std::string& name,
                           ChangeWorkerRequest::Change kind, const core::WorkerChange& change) {
  const char* action = kind == ChangeWorkerRequest::CHANGE_DRAIN ? "drained"
                       : change.disabled                         ? "disabled"
                                                                 : "enabled";
  std::string what =
      kind == ChangeWorkerRequest::CHANGE_DRAIN ? "is told to drain" : fmt::format("is {}", action);
  if (change.expiry) what += " for " + FormatDuration(*change.expiry);
  if (change.drain_deadline)
    what += ", with a deadline of " + FormatDuration(*change.drain_deadline);
  return call.Deed(store::Subject::kWorker, name, action, what);
}

Result<core::WorkerChange> ReadChange(ChangeWorkerRequest::Change wire, std::int64_t expiry_ms) {
  if (wire == ChangeWorkerRequest::CHANGE_UNSPECIFIED ||
      !ChangeWorkerRequest::Change_IsValid(wire)) {
    return Fail(Code::kInvalid, "say whether to enable, disable or drain the worker");
  }
  core::WorkerChange change{.disabled = wire != ChangeWorkerRequest::CHANGE_ENABLE};
  if (expiry_ms == 0) return change;
  if (wire != ChangeWorkerRequest::CHANGE_DISABLE) {
    return Fail(Code::kInvalid, "only a disable can expire; leave the expiry out");
  }
  MUSTER_ASSIGN(change.expiry, ReadDuration("--for", expiry_ms));
  return change;
}

Result<core::Labels> ReadRuleLabels(const WireLabels& wire) {
  MUSTER_ASSIGN(const core::Labels typed, ReadLabels("label", wire));
  if (typed.empty()) {
    return Fail(Code::kInvalid, "a rule with no label would disable every worker; give one");
  }
  core::Labels labels;
  for (const auto& [key, value] : typed) {
    if (!labels.emplace(absl::AsciiStrToLower(key), absl::AsciiStrToLower(value)).second) {
      return Fail(Code::kInvalid, "the label {} is there twice, ignoring case; give it once", key);
    }
  }
  return labels;
}

v1::ListPartitionsResponse Listed(const store::Roll& roll) {
  v1::ListPartitionsResponse response;
  for (const store::Roll::Partition& partition : roll.partitions) {
    v1::Partition& wire = *response.add_partitions();
    wire.set_name(partition.name);
    wire.set_epoch(Number(partition.epoch));
    const auto owner = std::ranges::find(roll.servers, partition.owner, &store::Roll::Server::id);
    if (owner != roll.servers.end())
      wire.set_owner(std::string(absl::StripPrefix(owner->address, "grpcs://")));
  }
  return response;
}

}  // namespace

Result<v1::ListWorkersResponse> Handle(const Call& call, const v1::ListWorkersRequest& request) {
  core::WorkerQuery query{.name = request.name(),
                          .after = request.cursor(),
                          .with_occupants = request.with_occupants()};
  // One more shows whether this page is the last.
  if (request.limit() > 0) query.limit = std::size_t{request.limit()} + 1;
  MUSTER_ASSIGN(auto workers, call.backend.engine.Call([&](engine::Partition& partition) {
    return Result<std::vector<core::WorkerView>>(partition.core().Workers(query));
  }));
  const bool has_more = workers.size() == query.limit;
  if (has_more) workers.pop_back();
  v1::ListWorkersResponse response = Listed(workers);
  if (has_more) response.set_next_cursor(workers.back().profile.name);
  MUSTER_TRY(NameOccupants(call.backend.store, response));
  return response;
}

Result<v1::Worker> Handle(const Call& call, const v1::ChangeWorkerRequest& request) {
  MUSTER_TRY(CheckName("the worker's name", request.name()));
  MUSTER_ASSIGN(core::WorkerChange change, ReadChange(request.change(), request.expiry_ms()));
  if (request.change() == ChangeWorkerRequest::CHANGE_DRAIN && request.has_deadline_ms()) {
    MUSTER_ASSIGN(change.drain_deadline, ReadDuration("--deadline", request.deadline_ms()));
  }
  MUSTER_ASSIGN(const core::WorkerView worker,
                call.backend.engine.Call([&](engine::Partition& partition) {
                  auto changed = partition.core().ChangeWorker(request.name(), change);
                  if (changed)
                    partition.Record(DeedOf(call, request.name(), request.change(), change));
                  return changed;
                }));
  v1::Worker response;
  ToWire(worker, response);
  return response;
}

Result<v1::ListWorkersResponse> Handle(const Call& call,
                                       const v1::ChangeLabelRuleRequest& request) {
  if (request.change() == ChangeWorkerRequest::CHANGE_DRAIN) {
    return Fail(Code::kInvalid, "a label rule cannot drain; disable, or drain each worker by name");
  }
  MUSTER_ASSIGN(const core::WorkerChange change, ReadChange(request.change(), request.expiry_ms()));
  MUSTER_ASSIGN(const core::Labels labels, ReadRuleLabels(request.labels()));
  store::JournalEntry deed =
      DeedOf(call, absl::StrJoin(labels, ",", absl::PairFormatter("=")), request.change(), change);
  deed.sentence = "each " + deed.sentence.insert(std::string_view("worker ").size(), "with ");
  MUSTER_ASSIGN(const auto workers, call.backend.engine.Call([&](engine::Partition& partition) {
    auto changed = partition.core().ChangeWorkers(labels, change);
    if (changed) partition.Record(deed);
    return changed;
  }));
  return Listed(workers);
}

Result<v1::Overview> Handle(const Call& call, const v1::GetOverviewRequest& /*request*/) {
  MUSTER_ASSIGN(const auto pool, call.backend.engine.Call([](engine::Partition& partition) {
    return Result<core::PoolView>(partition.core().Overview());
  }));
  v1::Overview response;
  ToWire(pool, response);
  return response;
}

Result<v1::ListPartitionsResponse> Handle(const Call& call,
                                          const v1::ListPartitionsRequest& /*request*/) {
  if (call.site.directory != nullptr) return Listed(call.site.directory->roll());
  v1::ListPartitionsResponse response;
  for (Backend* backend : call.site.partitions.All()) {
    MUSTER_ASSIGN(const store::Epoch epoch, backend->engine.Call([](engine::Partition& partition) {
      return Result<store::Epoch>(partition.epoch());
    }));
    v1::Partition& wire = *response.add_partitions();
    wire.set_name(backend->partition);
    wire.set_owner(call.site.address);
    wire.set_epoch(Number(epoch));
  }
  return response;
}

}  // namespace muster::server
