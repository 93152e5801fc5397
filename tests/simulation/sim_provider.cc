#include "simulation/sim_provider.h"

namespace muster::simulation {
namespace {

using engine::MakeCommand;
using engine::Partition;
using News = core::ProviderReport::Kind;

constexpr std::array kFleets = {"fa", "fb"};

void Report(SimServer& server, News kind, const core::MemberRecord& member) {
  server.Post(MakeCommand(
      [report = core::ProviderReport{.kind = kind, .member = member.name}](Partition& partition) {
        partition.core().OnProviderReport(report);
        return Result<>();
      },
      kIgnore));
}

}  // namespace

void SimProvider::Step(SimServer* server) {
  for (auto& [name, worker] : workers_) worker.Step(server);
  if (server == nullptr || !stage_.has_fleets || !stage_.dice.OneIn(5)) return;
  const std::vector<core::MemberRecord> members = store_.ReadMembers().value();
  for (const core::MemberRecord& member : members) Converge(*server, member);
}

void SimProvider::Converge(SimServer& server, const core::MemberRecord& member) {
  const auto worker = workers_.find(member.name);
  if (stage_.dice.OneIn(2)) return;
  if (member.phase == core::MemberPhase::kStopping) {
    workers_.erase(member.name);
    Report(server, News::kStopped, member);
  } else if (worker == workers_.end()) {
    if (member.phase == core::MemberPhase::kOrdered) Start(server, member);
  } else if (worker->second.has_exited()) {
    stage_.referee.OnDead(member.name);
    Report(server, News::kBroken, member);
  } else if (stage_.bug == Bug::kStopABusyWorker && !worker->second.HoldsNothing()) {
    Report(server, News::kBroken, member);
  }
}

void SimProvider::Start(SimServer& server, const core::MemberRecord& member) {
  Dice& dice = stage_.dice;
  if (dice.OneIn(30)) {
    stage_.referee.OnDead(member.name);
    Report(server, member.is_gathering ? News::kNoRoom : News::kBroken, member);
    return;
  }
  Report(server, News::kStarted, member);
  if (dice.OneIn(30)) return;  // It never connects.
  const std::vector<core::FleetRecord> fleets = store_.ReadFleets().value();
  const auto fleet = std::ranges::find(fleets, member.fleet, &core::FleetRecord::name);
  workers_.try_emplace(
      member.name, stage_,
      SimWorker::Birth{
          .name = member.name,
          .version = fleet->templates.at(member.made_from).made_from.worker.target.version,
          .fleet = member.fleet,
          .node = member.node});
}

void SimProvider::Disturb(SimServer& server) {
  Dice& dice = stage_.dice;
  if (!stage_.has_fleets || !dice.OneIn(100)) return;
  core::FleetSpec spec{.name = dice.Pick(kFleets),
                       .policy = {.scheduling = dice.OneOf(
                                      {core::Scheduling::kPacked, core::Scheduling::kDistributed}),
                                  .size = dice.Below(4),
                                  .cooldown = stage_.Millis(0, 200),
                                  .start_timeout = stage_.Millis(200, 600)},
                       .made_from = {.worker = {.capacity = {.cpu_millis = 2000},
                                                .runs_commands = true,
                                                .target = {.version = dice.Pick(stage_.versions)}},
                                     .can_choose_node = true,
                                     .settings = dice.OneOf({"a", "a", "b"})}};
  if (dice.OneIn(2))
    spec.policy.autoscale = {.max = dice.Between(1, 3), .min_idle = {dice.Below(3)}};
  server.Post(MakeCommand(
      [spec, choice = dice.Below(8)](Partition& partition) {
        core::Core& core = partition.core();
        return choice == 0  ? core.DeleteFleet(spec.name)
               : choice < 3 ? core.ScaleFleet(spec.name, spec.policy.size)
                            : core.ApplyFleet(spec);
      },
      kIgnore));
}

void SimProvider::DeleteFleets(SimServer& server) {
  for (const char* name : kFleets) {
    server.Post(MakeCommand(
        [name](Partition& partition) { return partition.core().DeleteFleet(name); }, kIgnore));
  }
}

bool SimProvider::HasLeftNothing() const {
  return workers_.empty() && store_.ReadFleets().value().empty() &&
         store_.ReadMembers().value().empty();
}

}  // namespace muster::simulation
