#include "server/fleets/keeper.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "client/sleep.h"
#include "client/text.h"
#include "server/access/keyring.h"
#include "server/cluster/directory.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;
using Fleets = std::vector<core::FleetView>;

// The core's thread copies every fleet for a round, so rounds are further apart as those grow.
constexpr Duration kShortestRest = 50ms;
constexpr Duration kRestPerMember = 20us;
constexpr Duration kRestPerTemplate = 500us;
// Providers may learn what has become of a worker only when they are called.
constexpr Duration kPatience = 1s;
constexpr Duration kPatienceWithProviders = 200ms;

Duration RestAfter(const Fleets& fleets) {
  Duration rest = kShortestRest;
  for (const core::FleetView& fleet : fleets) {
    rest += (kRestPerMember * std::ssize(fleet.members)) +
            (kRestPerTemplate * std::ssize(fleet.record.templates));
  }
  return rest;
}

bool AwaitsProvider(const core::FleetView& fleet) {
  return std::ranges::any_of(fleet.members, [](const core::MemberView& member) {
    return member.record.phase == core::MemberPhase::kOrdered ||
           member.record.phase == core::MemberPhase::kStopping;
  });
}

// A provider repeats a report that is lost, so no answer is needed.
providers::Provider::Reporter ReporterTo(engine::Engine& engine) {
  return [&engine](core::ProviderReport report) {
    engine.Post(engine::MakeCommand(
        [report = std::move(report)](engine::Partition& partition) -> Result<> {
          partition.core().OnProviderReport(report);
          return {};
        },
        [](const Result<>&) {}));
  };
}

}  // namespace

Keeper::Keeper(Backend& backend, Keyring& keyring, Directory* directory,
               const providers::ProcessPaths& paths)
    : backend_(backend),
      keyring_(keyring),
      directory_(directory),
      setting_{
          .partition = backend.partition, .paths = paths, .report = ReporterTo(backend.engine)} {}

Result<> Keeper::Load() {
  holds_tasks_.clear();
  setting_.tenure = {.began = WallNow(), .is_shared = directory_ != nullptr};
  if (directory_ != nullptr)
    setting_.tenure.is_held = [this] { return directory_->Holds(backend_.partition); };
  MUSTER_ASSIGN(const std::vector<core::FleetRecord> stored, backend_.store.ReadFleets());
  for (const core::FleetRecord& fleet : stored) SupplierOf(fleet.name);
  if (!stored.empty()) Wake();
  return {};
}

void Keeper::Open(Directions directions) {
  const std::scoped_lock lock(mutex_);
  setting_.directions = std::move(directions);
  is_open_ = true;
  StartIfWanted();
}

void Keeper::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_open_ = false;
  }
  thread_ = {};
  suppliers_.clear();
}

void Keeper::Note(const core::Changes& changes) {
  bool matters = changes.HasFleetRecords();
  for (const std::string& name : changes.forgotten_workers) matters |= holds_tasks_.erase(name) > 0;
  for (const core::WorkerRecord& worker : changes.workers) {
    if (worker.profile->fleet.empty()) continue;
    const bool holds = !worker.attempts.empty();
    const auto [known, is_new] = holds_tasks_.try_emplace(worker.profile->name);
    matters |= std::exchange(known->second, holds) != holds || is_new;
  }
  if (matters) Wake();
}

void Keeper::Wake() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(has_news_, true)) return;
  StartIfWanted();
  wake_.notify_one();
}

// This joins any earlier thread, which has nothing left to do but return.
void Keeper::StartIfWanted() {
  if (!is_open_ || !has_news_ || std::exchange(is_running_, true)) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Keeper::Run(const std::stop_token& stop) {
  for (Duration patience{0}; AwaitChange(patience, stop);) {
    const Result<Fleets> fleets = backend_.engine.Call([](engine::Partition& partition) {
      return Result<Fleets>(partition.core().Fleets("", /*with_members=*/true));
    });
    // It fails only while the partition has no core, and the reload will wake this.
    patience = kPatience;
    if (!fleets || !IsReadyToTend(*fleets)) continue;
    Tend(*fleets);
    if (std::ranges::any_of(*fleets, AwaitsProvider)) patience = kPatienceWithProviders;
    SleepUnlessStopped(RestAfter(*fleets), stop);
  }
}

bool Keeper::AwaitChange(Duration patience, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!suppliers_.empty()) wake_.wait_for(lock, stop, patience, [&] { return has_news_; });
  const bool has_work = std::exchange(has_news_, false) || !suppliers_.empty();
  is_running_ = has_work && !stop.stop_requested();
  return is_running_;
}

bool Keeper::IsReadyToTend(const Fleets& fleets) {
  if (directory_ == nullptr) return true;
  const std::size_t known = suppliers_.size();
  for (const core::FleetView& fleet : fleets) SupplierOf(fleet.record.name);
  // A new fleet's workers may call any server, so all must know its token first.
  if (suppliers_.size() > known) {
    directory_->AwaitPeers();
    Wake();
    return false;
  }
  setting_.other_servers = directory_->PeerAddresses();
  return setting_.tenure.is_held();
}

void Keeper::Tend(const Fleets& fleets) {
  std::map<std::string, Supplier> present;
  for (const core::FleetView& fleet : fleets) {
    const Result<> converged = SupplierOf(fleet.record.name).Converge(fleet);
    const std::string fault = converged ? "" : Printable(converged.error().message);
    if (std::exchange(faults_[fleet.record.name], fault) != fault && !converged)
      Warn("fleet {} has a problem: {} (partition {})", fleet.record.name, fault,
           backend_.partition);
    present.insert(suppliers_.extract(fleet.record.name));
  }
  for (auto& [name, gone] : std::exchange(suppliers_, std::move(present))) {
    keyring_.RevokeFleetToken(backend_.partition, name);
    gone.Dismiss();
    faults_.erase(name);
  }
}

Supplier& Keeper::SupplierOf(const std::string& fleet) {
  if (const auto known = suppliers_.find(fleet); known != suppliers_.end()) return known->second;
  std::string token = keyring_.GrantFleetToken(backend_.partition, fleet);
  return suppliers_.try_emplace(fleet, setting_, std::move(token)).first->second;
}

}  // namespace muster::server
