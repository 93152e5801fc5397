#include "simulation/world.h"

#include <list>

#include "simulation/sim_provider.h"
#include "simulation/sim_users.h"
#include "simulation/sim_worker.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch.h"

namespace muster::simulation {
namespace {

using namespace std::chrono_literals;

constexpr int kStormSteps = 1500;
constexpr int kMostHealingSteps = 40'000;

Stage SetStage(std::uint64_t seed, Bug bug) {
  Dice dice(seed);
  const core::Config config{.lease = 800ms,
                            .max_ready = dice.OneOf({2, 10, 1000}),
                            .max_arrivals = dice.OneOf({20, 1000}),
                            .arrival_window = dice.Between(1, 3),
                            .grants_per_step = dice.OneOf({2U, 1000U}),
                            .timers_per_step = dice.OneOf({1U, 1000U}),
                            .keys_per_step = dice.OneOf({3U, 100'000U}),
                            .reservation_delay = dice.OneOf({5ms, 100ms, 10'000ms}),
                            .canary_patience = 300ms,
                            .fleet_interval = 20ms,
                            .build_linger = dice.OneOf({5ms, 200ms}),
                            .action_wait = 200ms,
                            .set_aside = 20ms};
  const std::vector<std::string> versions =
      dice.OneIn(3) ? std::vector<std::string>{"", "good", "bad"} : std::vector<std::string>{""};
  const bool has_fleets = dice.OneIn(3);
  const auto rate = [&](std::uint32_t usual) { return dice.OneOf({0U, usual, usual, usual / 5}); };
  const Faults faults{.crash_server = rate(600),
                      .fail_commit = rate(150),
                      .pause_server = rate(1500),
                      .jump_clock = rate(800),
                      .break_stream = rate(300),
                      .repeat_message = rate(30),
                      .crash_worker = rate(1500),
                      .pause_worker = rate(1500),
                      .fail_worker = rate(100)};
  return {.dice = dice,
          .bug = bug,
          .config = config,
          .faults = faults,
          .now = {.mono = MonoTime(1h), .wall = WallTime(1000h)},
          .versions = versions,
          .has_fleets = has_fleets,
          .is_build_farm = dice.OneIn(8)};
}

class World {
 public:
  World(std::uint64_t seed, Bug bug)
      : stage_(SetStage(seed, bug)),
        store_(store::sqlite::Open({.path = scratch_ / "muster.db",
                                    .commits_before_arrears = static_cast<int>(seed % 2) * 4})
                   .value()) {
    for (std::uint32_t i = stage_.dice.Below(4); i > 0; --i) {
      workers_.emplace_back(stage_, SimWorker::Birth{.name = fmt::format("w{}", i),
                                                     .version = stage_.dice.Pick(stage_.versions)});
    }
    for (const std::string& version : stage_.versions)
      workers_.emplace_back(
          stage_, SimWorker::Birth{.name = "big" + version, .is_big = true, .version = version});
    if (stage_.is_build_farm)
      workers_.emplace_back(stage_, SimWorker::Birth{.name = "twin", .is_big = true});
  }

  Run Play() {
    for (int step = 0; step < kStormSteps; ++step) {
      Disturb();
      Step();
    }
    Heal();
    return {.trace = stage_.referee.trace(), .marks = stage_.referee.marks()};
  }

 private:
  void Step() {
    const Duration elapsed(stage_.dice.Below(6000));
    stage_.now.mono += elapsed;
    stage_.now.wall += elapsed;
    if (stage_.now.mono >= server_away_until_) {
      if (!server_) server_ = std::make_unique<SimServer>(stage_, *store_);
      server_->Step();
    }
    for (SimWorker& worker : workers_) worker.Step(server_.get());
    provider_.Step(server_.get());
  }

  void Disturb() {
    Dice& dice = stage_.dice;
    if (dice.OneIn(stage_.faults.jump_clock)) stage_.now.wall += stage_.Millis(0, 4000) - 2s;
    if (dice.OneIn(1000)) dice.Pick(workers_).Leave();
    if (dice.OneIn(100)) Purge();
    if (!server_) return;
    users_.Step(*server_, dice.Pick(workers_).name());
    provider_.Disturb(*server_);
    if (dice.OneIn(stage_.faults.pause_server))
      server_away_until_ = stage_.now.mono + stage_.Millis(0, 1500);
    if (!dice.OneIn(stage_.faults.crash_server)) return;

    stage_.referee.Mark("crash");
    const std::unique_ptr<SimServer> old = std::move(server_);
    if (dice.OneIn(2)) {
      server_away_until_ = stage_.now.mono + stage_.Millis(0, dice.OneIn(4) ? 1500 : 50);
      return;
    }
    server_ = std::make_unique<SimServer>(stage_, *store_);
    old->CommitAsDeposed(*server_);
  }

  void Purge() {
    std::vector<JobId> jobs = store_->ExpiredJobs(10).value();
    if (stage_.bug == Bug::kLoseAJob) jobs = store_->FinishedBefore(WallTime::max(), 10).value();
    store_->Purge(jobs).value();
    stage_.referee.CheckAcknowledgedExist(*store_);
  }

  void Heal() {
    stage_.faults = {};
    for (int step = 0; step < kMostHealingSteps; ++step) {
      Step();
      if (!server_ || step % 100 != 99) continue;
      for (const SimWorker& worker : workers_) users_.ChangeWorker(*server_, worker.name(), {});
      SimUsers::LiftCordons(*server_);
      if (step % 10'000 == 9'999) users_.CancelSpreadGangs(*server_);
      if (stage_.referee.AllDone()) SimProvider::DeleteFleets(*server_);
      if (stage_.referee.AllDone() && server_->HoldsNoWork() && provider_.HasLeftNothing() &&
          std::ranges::all_of(workers_, &SimWorker::HoldsNothing)) {
        Purge();
        return;
      }
    }
    throw Violation(Invariant::kAllWorkEndsAndNothingLeaks,
                    stage_.referee.AllDone() ? "something was left behind"
                                             : "work never ended:" + server_->WhyNotDone());
  }

  Stage stage_;
  // In memory, where a sync costs nothing.
  const Scratch scratch_{"/dev/shm"};
  const std::unique_ptr<store::Store> store_;
  SimUsers users_{stage_};
  std::list<SimWorker> workers_;
  SimProvider provider_{stage_, *store_};
  std::unique_ptr<SimServer> server_;
  MonoTime server_away_until_;
};

}  // namespace

Run Simulate(std::uint64_t seed, Bug bug) { return World(seed, bug).Play(); }

}  // namespace muster::simulation
