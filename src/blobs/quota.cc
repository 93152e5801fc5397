#include "blobs/quota.h"

#include <algorithm>

#include <absl/container/flat_hash_set.h>

#include "base/clock.h"
#include "base/units.h"

namespace muster::blobs {
namespace {

// Rounds that find too little take at most about a tenth of the time.
constexpr int kRestPerRound = 10;
constexpr Duration kLongestRest = std::chrono::seconds(30);
constexpr Duration kShortestRetry = std::chrono::seconds(2);

// Millions may be kept, so they are known by this alone. A collision only spares one more.
std::size_t Fingerprint(const Item& item) { return std::hash<std::string>()(item.key); }

}  // namespace

Result<> Quota::Claim::Grow(std::int64_t bytes) {
  // First, so that nobody else takes the room that a round makes for these.
  quota_.claimed_ += bytes;
  Result<> made = quota_.Make(bytes);
  if (made) {
    bytes_ += bytes;
  } else {
    quota_.claimed_ -= bytes;
  }
  return made;
}

void Quota::SetKeeper(Cache::Keeper keeper) {
  const std::scoped_lock lock(round_mutex_);
  keeper_ = std::move(keeper);
  rests_until_ = {};
}

Result<> Quota::CheckFits(const Item& item) const {
  if (item.Charge() <= capacity_) return {};
  return Fail(Code::kInvalid,
              "the blob store is too small for {} bytes: it holds {} in all; raise the server's "
              "--max-blobs",
              item.size, FormatBytes(capacity_));
}

bool Quota::MayRunRound() const { return keeper_ && MonoNow() >= rests_until_; }

Result<std::function<bool(const Item&)>> Quota::AskKeeper(MonoTime round_began) {
  absl::flat_hash_set<std::size_t> kept;
  const Result<> asked = keeper_([&](const BlobId& id) { kept.insert(Fingerprint(ItemOf(id))); });
  if (asked)
    return [all = std::move(kept)](const Item& item) { return all.contains(Fingerprint(item)); };
  Rest(round_began);
  return Refuse("the blob store is full, and cannot tell what live tasks need: " +
                asked.error().message);
}

void Quota::Rest(MonoTime round_began) {
  const Duration earned = std::min(kRestPerRound * (MonoNow() - round_began), kLongestRest);
  rests_until_ = MonoNow() + std::max(rest_, earned);
}

std::unexpected<Error> Quota::Refuse(std::string message) const {
  const Duration wait = std::max(kShortestRetry, rests_until_ - MonoNow());
  return std::unexpected(Error{.code = Code::kExhausted,
                               .message = std::move(message),
                               .retry_after = std::chrono::ceil<std::chrono::milliseconds>(wait)});
}

std::unexpected<Error> Quota::RefuseAsTaken() const {
  return Refuse(
      fmt::format("the blob store's {} are taken by live tasks and by uploads under way; wait for "
                  "those, or raise the server's --max-blobs",
                  FormatBytes(capacity_)));
}

}  // namespace muster::blobs
