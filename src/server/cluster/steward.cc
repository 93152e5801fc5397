#include "server/cluster/steward.h"

#include <algorithm>

#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "server/access/keyring.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;
using store::Roll;

constexpr int kBeatsPerTakeover = 15;
constexpr Duration kLongestBeatGap = 200ms;
// A beat that is later than this many gaps was held up here, or by the store.
constexpr int kGapsOfALateBeat = 3;
constexpr Duration kPauseAfterFailedLoad = 1s;
constexpr int kTakeoversAside = 10;

bool Has(const Roll& roll, store::ServerId server) {
  return std::ranges::count(roll.servers, server, &Roll::Server::id) > 0;
}

}  // namespace

Steward::Steward(store::Membership& membership, Directory& directory, Partitions& partitions,
                 Keyring& keyring, Duration takeover)
    : membership_(membership),
      directory_(directory),
      partitions_(partitions),
      keyring_(keyring),
      takeover_(takeover),
      beat_gap_(std::min(takeover / kBeatsPerTakeover, kLongestBeatGap)),
      vigil_(takeover, kGapsOfALateBeat * beat_gap_) {}

Steward::~Steward() {
  mover_ = {};
  while (!running_.empty()) Stop(std::string(*running_.begin()));
  beater_ = {};
  directory_.Close();
  std::ignore = membership_.Leave();  // Otherwise the others wait out its silence.
}

Result<> Steward::Join(std::string address) {
  address_ = std::move(address);
  // This process has that address now, so no other that had it can be serving.
  MUSTER_ASSIGN(const Roll first, membership_.Beat(address_, takeover_));
  for (const Roll::Server& server : first.servers) {
    if (server.id == membership_.self() || server.address != address_) continue;
    MUSTER_TRY(membership_.Expel(server));
  }
  MUSTER_TRY(Beat());
  beater_ = std::jthread([this](const std::stop_token& stop) { RunBeats(stop); });
  mover_ = std::jthread([this](const std::stop_token& stop) { RunMoves(stop); });

  directory_.AwaitPeers();
  const MonoTime deadline = MonoNow() + takeover_;
  while (!IsSettled() && MonoNow() < deadline && directory_.AwaitNews()) {
  }
  return {};
}

bool Steward::IsSettled() const {
  return std::ranges::all_of(directory_.roll().partitions, [&](const Roll::Partition& partition) {
    const Route route = directory_.RouteTo(partition.name, /*was_forwarded=*/false);
    return route.is_here || route.peer;
  });
}

void Steward::RunBeats(const std::stop_token& stop) {
  bool is_failing = false;
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, stop, beat_gap_, [&] { return is_beat_wanted_; });
    if (stop.stop_requested()) return;
    is_beat_wanted_ = false;
    if (MonoNow() < aside_until_) continue;
    lock.unlock();

    const Result<> beaten = Beat();
    if (!beaten && !directory_.CheckInTouch()) membership_.SetOutOfTouch(true);
    if (std::exchange(is_failing, !beaten) == !beaten) continue;
    if (beaten) {
      Log("the store is back");
    } else {
      Log("nothing is acknowledged until the store is back: {}", beaten.error().message);
    }
  }
}

Result<> Steward::Beat() {
  // A beat tells the others that this server is fit, and has taken in what it last read.
  if (to_take_in_) {
    membership_.SetOutOfTouch(false);
    MUSTER_TRY(TakeIn(*to_take_in_));
  }
  const MonoTime began = MonoNow();
  MUSTER_ASSIGN(Roll roll, membership_.Beat(address_, takeover_));
  membership_.SetOutOfTouch(false);
  Vigil::Verdict verdict = vigil_.Observe(roll, MonoNow());
  MUSTER_TRY(TakeIn(to_take_in_.emplace(roll)));
  to_take_in_.reset();
  directory_.Update(roll, began);
  const std::scoped_lock lock(mutex_);
  sight_ = {.roll = std::move(roll), .verdict = std::move(verdict), .began = began};
  wake_.notify_all();
  return {};
}

Result<> Steward::TakeIn(const Roll& roll) {
  if (!taken_in_ || taken_in_->catalog_commits != roll.catalog_commits) {
    MUSTER_TRY(keyring_.Refresh());
  }
  const Roll before = std::exchange(taken_in_, roll).value_or(Roll());
  for (const Roll::Partition& partition : roll.partitions) partitions_.Add(partition.name);
  for (const auto& fleet : before.fleets) {
    if (!roll.fleets.contains(fleet)) keyring_.RevokeFleetToken(fleet.first, fleet.second);
  }
  for (const auto& fleet : roll.fleets) {
    if (!before.fleets.contains(fleet)) keyring_.GrantFleetToken(fleet.first, fleet.second);
  }
  LogComings(before, roll);
  return {};
}

void Steward::LogComings(const Roll& before, const Roll& roll) const {
  for (const Roll::Server& server : before.servers) {
    if (!Has(roll, server.id)) Warn("the server at {} has gone", server.address);
  }
  for (const Roll::Server& server : roll.servers) {
    if (server.id == membership_.self() || Has(before, server.id)) continue;
    Log("the server at {} shares the store{}", server.address,
        server.address == address_ ? ", and that is this one's address too; give each its own "
                                     "--listen or --advertise"
                                   : "");
  }
}

void Steward::RunMoves(const std::stop_token& stop) {
  bool has_changed_roll = true;
  while (const std::optional<Sight> sight = AwaitSight(has_changed_roll, stop))
    has_changed_roll = Act(*sight);
}

std::optional<Steward::Sight> Steward::AwaitSight(bool is_urgent, const std::stop_token& stop) {
  const MonoTime called_at = MonoNow();
  std::unique_lock lock(mutex_);
  if (is_urgent) {
    is_beat_wanted_ = true;
    wake_.notify_all();
  }
  if (!wake_.wait(lock, stop, [&] { return sight_.began >= called_at; })) return std::nullopt;
  return sight_;
}

// Whatever fails here is tried again with the next roll.
bool Steward::Act(const Sight& sight) {
  const Roll& roll = sight.roll;
  const store::ServerId self = membership_.self();
  for (const Roll::Partition& partition : roll.partitions) {
    if (partition.owner == self) continue;
    if (troubles_.erase(partition.name) > 0) partitions_.Stop(partition.name);
    if (running_.contains(partition.name)) {
      Stop(partition.name);
      Warn("partition {} was taken over, as this server seemed dead", partition.name);
    }
    if (Has(roll, partition.owner) && ceded_.insert(partition.name).second)
      partitions_.DropSpools(partition.name);
  }

  bool has_changed = false;
  for (const Roll::Server& dead : sight.verdict.dead)
    has_changed |= membership_.Expel(dead).has_value();
  for (const Move& move : MovesOf(self, roll, sight.verdict.lively)) {
    if (move.from == self) {
      Stop(move.partition);
      Log("partition {} goes to {}, which has fewer", move.partition,
          std::ranges::find(roll.servers, move.to, &Roll::Server::id)->address);
    }
    has_changed |= membership_.Transfer(move.partition, move.from, move.to).has_value();
  }
  if (has_changed) return true;

  for (const Roll::Partition& partition : roll.partitions) {
    if (partition.owner == self && !running_.contains(partition.name)) Start(partition.name);
  }
  const auto is_lasting = [&](const auto& each) {
    return each.second.since && MonoNow() - *each.second.since >= takeover_;
  };
  const bool has_heir = sight.verdict.lively.size() > sight.verdict.lively.count(self);
  if (has_heir && std::ranges::any_of(troubles_, is_lasting)) {
    StandAside();
    return true;
  }
  if (trees_as_of_ != roll.catalog_commits &&
      std::ranges::all_of(running_, [&](const std::string& partition) {
        return partitions_.ApplyWantedTree(partition).has_value();
      })) {
    trees_as_of_ = roll.catalog_commits;
  }
  return false;
}

// The trouble may be this machine's alone, and so long as it beats nobody else would try.
void Steward::StandAside() {
  const Duration rest = kTakeoversAside * takeover_;
  Warn("it stands aside for {}, so that another server can try", FormatDuration(rest));
  while (!running_.empty()) Stop(std::string(*running_.begin()));
  for (auto& [partition, trouble] : troubles_) trouble.since.reset();
  {
    const std::scoped_lock lock(mutex_);
    aside_until_ = MonoNow() + rest;
  }
  directory_.Close();
  std::ignore = membership_.Leave();
}

void Steward::Start(const std::string& partition) {
  Trouble& trouble = troubles_[partition];
  if (MonoNow() < trouble.retry_at) return;
  if (const Result<> started = partitions_.Start(partition); !started) {
    if (trouble.message != started.error().message)
      Warn("cannot load partition {} yet: {}", partition, started.error().message);
    trouble.message = started.error().message;
    trouble.retry_at = MonoNow() + kPauseAfterFailedLoad;
    if (!trouble.since && started.error().code != Code::kDamaged) trouble.since = MonoNow();
    return;
  }
  troubles_.erase(partition);
  running_.insert(partition);
  ceded_.erase(partition);
  directory_.SetRunning(partition, true);
  Log("this server owns partition {}", partition);
}

void Steward::Stop(const std::string& partition) {
  directory_.SetRunning(partition, false);
  partitions_.Stop(partition);
  running_.erase(partition);
}

}  // namespace muster::server
