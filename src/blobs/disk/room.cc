#include "blobs/disk/room.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "base/clock.h"
#include "base/units.h"

namespace muster::blobs::disk {
namespace {

// A round frees a tenth more than it must, so that rounds are rare.
constexpr std::int64_t kSlack = 10;
// A tenth could be millions of tiny blobs, and an upload is waiting. So this many steps will do.
constexpr int kEnoughSteps = 50;
// Rounds that find too little take at most about a tenth of the time.
constexpr int kRestPerRound = 10;
constexpr Duration kLongestRest = std::chrono::seconds(30);
constexpr Duration kShortestRetry = std::chrono::seconds(2);

// The cache leaves free twice what CheckDiskSpace does, so it never makes the server refuse jobs.
std::int64_t SpareBytes(const std::filesystem::path& directory) {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(directory, error);
  // If the disk cannot be measured, the write itself will tell.
  if (error) return kMaxQuantity;
  const auto reserve = std::min<std::uintmax_t>(space.capacity / 4, 512 * kMiB);
  return static_cast<std::int64_t>(space.available) - static_cast<std::int64_t>(reserve);
}

// Millions may be kept, so they are known by this alone. A collision only spares one more.
std::size_t Fingerprint(const Item& item) { return std::hash<std::string>()(item.key); }

}  // namespace

Result<> Room::Claim::Grow(std::int64_t bytes) {
  // First, so that nobody else takes the room that a round makes for these.
  room_.claimed_ += bytes;
  Result<> made = room_.Make(bytes);
  if (made) {
    bytes_ += bytes;
  } else {
    room_.claimed_ -= bytes;
  }
  return made;
}

Room::Room(std::filesystem::path directory, std::int64_t capacity, DiskSurroundings surroundings,
           Index& index, const LargeFiles& files)
    : directory_(std::move(directory)),
      capacity_(capacity),
      surroundings_(std::move(surroundings)),
      index_(index),
      files_(files) {}

void Room::SetKeeper(Cache::Keeper keeper) {
  const std::scoped_lock lock(round_mutex_);
  keeper_ = std::move(keeper);
  rests_until_ = {};
}

Result<> Room::CheckFits(const Item& item) const {
  if (item.Charge() <= capacity_) return {};
  return Fail(Code::kInvalid,
              "the blob store is too small for {} bytes: it holds {} in all; raise the server's "
              "--max-blobs",
              item.size, FormatBytes(capacity_));
}

std::int64_t Room::OverDisk(std::int64_t bytes) const {
  return bytes - (surroundings_.spare_bytes ? surroundings_.spare_bytes() : SpareBytes(directory_));
}

Error Room::Refusal(std::string message) const {
  const Duration wait = std::max(kShortestRetry, rests_until_ - MonoNow());
  return {.code = Code::kExhausted,
          .message = std::move(message),
          .retry_after = std::chrono::ceil<std::chrono::milliseconds>(wait)};
}

Result<> Room::Make(std::int64_t bytes) {
  if (Fits(bytes)) return {};
  const std::scoped_lock lock(round_mutex_);
  if (keeper_ && !Fits(bytes) && MonoNow() >= rests_until_) {
    MUSTER_TRY(RunRound(bytes));
  }
  if (OverDisk(bytes) > 0) {
    return std::unexpected(Refusal(fmt::format(
        "the server's disk is nearly full at {}, and no more blobs can be evicted; free some space",
        directory_.string())));
  }
  if (OverCapacity() <= 0) return {};
  return std::unexpected(Refusal(
      fmt::format("the blob store's {} are taken by live tasks and by uploads under way; wait for "
                  "those, or raise the server's --max-blobs",
                  FormatBytes(capacity_))));
}

Result<> Room::RunRound(std::int64_t bytes) {
  const MonoTime began = MonoNow();
  const auto rest = [&] {
    const Duration earned = std::min(kRestPerRound * (MonoNow() - began), kLongestRest);
    rests_until_ = MonoNow() + std::max(surroundings_.rest, earned);
  };
  Index::Sweep sweep{.before = index_.NextTick()};
  // If this fails, as on a full disk, the sweep still spares what was used.
  std::ignore = index_.SaveUses();

  absl::flat_hash_set<std::size_t> kept;
  const Result<> asked = keeper_([&](const BlobId& id) { kept.insert(Fingerprint(ItemOf(id))); });
  if (!asked) {
    rest();
    return std::unexpected(Refusal(
        "the blob store is full, and cannot tell what live tasks need: " + asked.error().message));
  }
  std::int64_t pinned = 0;
  sweep.spares = [&](const Item& item) {
    const bool is_kept = kept.contains(Fingerprint(item));
    if (is_kept) pinned += item.Charge();
    return is_kept;
  };

  const std::int64_t over_disk = OverDisk(bytes);
  sweep.wanted = OverCapacity() + capacity_ / kSlack;
  if (over_disk > 0) sweep.wanted = std::max(sweep.wanted, over_disk + index_.size() / kSlack);
  const std::int64_t wanted = sweep.wanted;
  Result<> evicted = Evict(sweep, bytes);
  if (evicted && over_disk > 0) evicted = index_.Shrink();
  const bool found_little = sweep.wanted > 0 && wanted - sweep.wanted < capacity_ / kSlack / 2;
  // With less pinned than this, the cause is uploads under way, which soon become evictable.
  if (!evicted || (found_little && (over_disk > 0 || pinned > capacity_ / 2))) rest();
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
