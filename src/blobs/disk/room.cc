#include "blobs/disk/room.h"

#include <algorithm>

#include "base/clock.h"
#include "base/limits.h"

namespace muster::blobs::disk {
namespace {

// A tenth could be millions of tiny blobs, and an upload is waiting. So this many steps will do.
constexpr int kEnoughSteps = 50;

// The cache leaves free twice what CheckDiskSpace does, so it never makes the server refuse jobs.
std::int64_t SpareBytes(const std::filesystem::path& directory) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(directory, error);
  // If the disk cannot be measured, the write itself will tell.
  if (error) return kMaxQuantity;
  const auto reserve = std::min<std::uintmax_t>(space.capacity / 4, 512 * kMiB);
  return static_cast<std::int64_t>(space.available) - static_cast<std::int64_t>(reserve);
}

}  // namespace

Room::Room(std::filesystem::path directory, std::int64_t capacity, DiskSurroundings surroundings,
           Index& index, const LargeFiles& files)
    : Quota(capacity, surroundings.rest),
      directory_(std::move(directory)),
      surroundings_(std::move(surroundings)),
      index_(index),
      files_(files) {}

std::int64_t Room::OverDisk(std::int64_t bytes) const {
  return bytes - (surroundings_.spare_bytes ? surroundings_.spare_bytes() : SpareBytes(directory_));
}

Result<> Room::Make(std::int64_t bytes) {
  if (Fits(bytes)) return {};
  const std::scoped_lock lock(round_mutex());
  if (MayRunRound() && !Fits(bytes)) {
    MUSTER_TRY(RunRound(bytes));
  }
  if (OverDisk(bytes) > 0) {
    return Refuse(fmt::format(
        "the server's disk is nearly full at {}, and no more blobs can be evicted; free some space",
        directory_.string()));
  }
  if (OverCapacity() <= 0) return {};
  return RefuseAsTaken();
}

Result<> Room::RunRound(std::int64_t bytes) {
  const MonoTime began = MonoNow();
  Index::Sweep sweep{.before = index_.NextTick()};
  // If this fails, as on a full disk, the sweep still spares what was used.
  std::ignore = index_.SaveUses();

  MUSTER_ASSIGN(const auto is_needed, AskKeeper(began));
  std::int64_t pinned = 0;
  sweep.spares = [&](const Item& item) {
    const bool is_kept = is_needed(item);
    if (is_kept) pinned += item.Charge();
    return is_kept;
  };

  const std::int64_t over_disk = OverDisk(bytes);
  sweep.wanted = OverCapacity() + capacity() / kSlack;
  if (over_disk > 0) sweep.wanted = std::max(sweep.wanted, over_disk + index_.size() / kSlack);
  const std::int64_t wanted = sweep.wanted;
  Result<> evicted = Evict(sweep, bytes);
  if (evicted && over_disk > 0) evicted = index_.Shrink();
  const bool found_little = sweep.wanted > 0 && wanted - sweep.wanted < capacity() / kSlack / 2;
  // With less pinned than this, the cause is uploads under way, which soon become evictable.
  if (!evicted || (found_little && (over_disk > 0 || pinned > capacity() / 2))) Rest(began);
  return evicted;
}

Result<> Room::Evict(Index::Sweep& sweep, std::int64_t bytes) {
  std::vector<Item> condemned;
  sweep.condemn = [&](const Item& item) {
    files_.MoveToLimbo(item);
    condemned.push_back(item);
  };
  Result<> advanced;
  for (int steps = 0; advanced && !sweep.IsOver();) {
    const std::int64_t wanted = sweep.wanted;
    advanced = index_.Advance(sweep);
    for (const Item& item : std::exchange(condemned, {})) files_.Settle(item);
    if (sweep.wanted < wanted && ++steps >= kEnoughSteps && Fits(bytes)) sweep.wanted = 0;
  }
  sweep.condemn = nullptr;
  return advanced;
}

}  // namespace muster::blobs::disk
