#include "blobs/shared/room.h"

#include <algorithm>

#include "base/units.h"
#include "blobs/shared/objects.h"

namespace muster::blobs::shared {
namespace {

// An upload is waiting, so a round that has taken this long ends as soon as that can go on.
constexpr Duration kLongEnough = std::chrono::seconds(5);

}  // namespace

Room::Room(std::int64_t capacity, const Policy& policy, Index& index, Bucket& bucket)
    : Quota(capacity, policy.rest),
      overdraft_(policy.grace > Duration(0) ? capacity : 0),
      index_(index),
      bucket_(bucket),
      pinned_(capacity) {}

Result<> Room::Make(std::int64_t /*bytes*/) {
  if (Excess() <= 0) return {};
  std::unique_lock lock(round_mutex(), std::try_to_lock);
  if (!lock && MayOverdraw()) return {};
  if (!lock) lock.lock();
  if (MayRunRound()) {
    // Another server may have made room.
    MUSTER_TRY(index_.Measure());
    MUSTER_TRY(Excess() > 0 ? RunRound() : Result<>());
  }
  if (Excess() <= 0 || MayOverdraw()) return {};
  if (overdraft_ == 0 || pinned_ + claimed() > capacity()) return RefuseAsTaken();
  return Refuse(
      fmt::format("twice the blob store's {} have been used in the last minutes, so nothing can be "
                  "evicted yet; "
                  "wait, or raise the server's --max-blobs",
                  FormatBytes(capacity())));
}

Result<> Room::RunRound() {
  const MonoTime began = MonoNow();
  Sweep sweep{.before = index_.EndOfGrace()};
  auto is_needed = AskKeeper(began);
  if (!is_needed) pinned_ = capacity();
  MUSTER_ASSIGN(sweep.is_needed, std::move(is_needed));

  const MonoTime deadline = MonoNow() + std::max(kLongEnough, MonoNow() - began);
  const auto wanted = [&] { return Excess() + (capacity() / kSlack); };
  Result<bool> has_more = true;
  while (has_more.value_or(false) && wanted() > 0) {
    if (MonoNow() > deadline && Excess() <= overdraft_) break;
    has_more = Advance(sweep, wanted());
  }
  pinned_ = sweep.pinned;
  if (!has_more || (!*has_more && sweep.freed < capacity() / kSlack / 2)) Rest(began);
  MUSTER_TRY(has_more);
  return {};
}

Result<bool> Room::Advance(Sweep& sweep, std::int64_t wanted) {
  MUSTER_ASSIGN(const std::vector<Row> oldest, index_.UsedBetween(sweep.after, sweep.before));
  std::vector<Change> removals;
  for (const auto& [item, used_at] : oldest) {
    if (wanted <= 0) break;
    sweep.after = used_at;
    if (sweep.is_needed(item)) {
      sweep.pinned += item.Charge();
      continue;
    }
    removals.push_back({.kind = Change::Kind::kRemove, .item = item, .unless_used = sweep.before});
    wanted -= item.Charge();
  }
  MUSTER_TRY(index_.Apply(removals));
  RemoveDisplaced(bucket_, removals);
  for (const Change& removal : removals)
    sweep.freed += removal.was_made ? removal.item.Charge() : 0;
  return !oldest.empty();
}

}  // namespace muster::blobs::shared
