#include "worker/staging/claims.h"

#include "base/limits.h"
#include "worker/transfer/remote.h"

namespace muster::staging {
namespace {

// A task that waits for another's download keeps stepping, since that one has its own deadline.
constexpr Duration kWaitingStep = std::chrono::milliseconds(20);

}  // namespace

// Claims that one task holds, for blobs that it is about to download together.
class Claims::Batch {
 public:
  Batch(Claims& claims, const Ways& ways, const Effort& effort)
      : claims_(claims), ways_(ways), effort_(effort) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() { claims_.Release(ids_, effort_); }

  // False if another task is downloading it.
  Result<bool> Add(const BlobId& id) {
    const bool is_large = id.size > transfer::kSmallBlobBytes;
    if (is_large || bytes_ + id.size > kMaxBatchBytes || ids_.size() == transfer::kMaxBatchBlobs) {
      MUSTER_TRY(Flush());
    }
    if (!claims_.Claim(id, effort_)) return false;
    ids_.push_back(id);
    // Another download of it may have ended since the caller looked.
    MUSTER_ASSIGN(const bool is_cached, ways_.from_cache(id));
    if (is_cached) {
      claims_.Release({&id, 1}, effort_);
      ids_.pop_back();
      return true;
    }
    bytes_ += id.size;
    if (is_large) {
      MUSTER_TRY(Flush());
    }
    return true;
  }

  Result<> Flush() {
    if (ids_.empty()) return {};
    MUSTER_TRY(ways_.from_server(ids_));
    claims_.Release(std::exchange(ids_, {}), effort_);
    bytes_ = 0;
    return {};
  }

 private:
  Claims& claims_;
  const Ways& ways_;
  const Effort& effort_;
  std::vector<BlobId> ids_;
  std::int64_t bytes_ = 0;
};

// Nobody waits while holding a claim, so tasks that want the same blobs cannot deadlock.
Result<> Claims::Gather(std::vector<BlobId> wanted, const Ways& ways, const Effort& effort) {
  Batch batch(*this, ways, effort);
  while (!wanted.empty()) {
    for (BlobId& id : std::exchange(wanted, {})) {
      MUSTER_TRY(effort.Step());
      MUSTER_ASSIGN(const bool is_cached, ways.from_cache(id));
      if (is_cached) continue;
      MUSTER_ASSIGN(const bool is_mine, batch.Add(id));
      if (!is_mine) wanted.push_back(std::move(id));
    }
    MUSTER_TRY(batch.Flush());
    if (wanted.empty()) break;
    MUSTER_TRY(Await(wanted.front(), effort));
  }
  return {};
}

// The thread of an effort that the watchdog has stopped may never come back to release anything.
bool Claims::IsClaimed(const BlobId& id) const {
  const auto holder = holders_.find(id);
  return holder != holders_.end() && !holder->second->is_stopped();
}

bool Claims::Claim(const BlobId& id, const Effort& effort) {
  const std::scoped_lock lock(mutex_);
  if (IsClaimed(id)) return false;
  holders_[id] = &effort;
  return true;
}

void Claims::Release(std::span<const BlobId> ids, const Effort& effort) {
  if (ids.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (const BlobId& id : ids) {
    const auto holder = holders_.find(id);
    if (holder != holders_.end() && holder->second == &effort) holders_.erase(holder);
  }
  released_.notify_all();
}

Result<> Claims::Await(const BlobId& id, const Effort& effort) {
  const auto is_released = [&] {
    std::unique_lock lock(mutex_);
    return released_.wait_for(lock, effort.watch().stop, kWaitingStep,
                              [&] { return !IsClaimed(id); });
  };
  for (bool is_first = true; !is_released(); is_first = false) {
    MUSTER_TRY(effort.Step());
    if (is_first) effort.NoteWaiting();
  }
  return {};
}

}  // namespace muster::staging
