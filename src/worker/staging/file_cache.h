#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include "base/file.h"
#include "blobs/blob_id.h"
#include "worker/staging/seal.h"

namespace muster::staging {

using blobs::BlobId;

// Which blobs the worker has in files, and which of those goes next. A blob may have several
// copies: one for each mode, and one for each task that has it on loan. Nothing is synced, so no
// copy is trusted until this process has written or hashed it. Thread-safe.
class FileCache {
 public:
  // One file. It is not evicted while anyone holds it, and is deleted only once nobody does.
  class Copy {
   public:
    Copy(const Fd& home, BlobId blob, bool executable, std::uint64_t serial);
    Copy(const Copy&) = delete;
    Copy& operator=(const Copy&) = delete;
    ~Copy();

    [[nodiscard]] std::string name() const;

    const Fd& folder;
    const BlobId id;
    const bool is_executable;  // Where copies are shared. A loan sets the mode anew.
    std::atomic<bool> is_sound = false;
    Seal seal;  // As it was last seen. Only its borrower may use this.

   private:
    friend FileCache;
    const std::uint64_t serial_;
    bool is_listed_ = false;
    bool is_lent_ = false;
    std::list<std::shared_ptr<Copy>>::iterator place_;
  };
  using CopyPtr = std::shared_ptr<Copy>;

  static constexpr std::size_t kMaxFiles = 500'000;

  // It takes over what an earlier worker left in the folder, which must outlive it and its copies.
  FileCache(const Fd& folder, std::int64_t capacity);

  // A name for a file that the caller makes, and which is deleted unless it is added.
  CopyPtr Draft(const BlobId& id, bool is_executable);
  enum class As : std::uint8_t { kFree, kLent };
  void Add(const CopyPtr& copy, As as);

  // Any copy, lent or not, or null. One of that mode comes first, and then the newest.
  CopyPtr Find(const BlobId& id, bool is_executable);
  // One that no other task has, or null.
  CopyPtr Borrow(const BlobId& id);
  void GiveBack(const CopyPtr& copy);
  void Drop(const CopyPtr& copy);

  // Evicts the least recently used, until the rest fit or are all in use.
  void Trim() { TrimTo(capacity_); }
  void TrimTo(std::int64_t bytes);

  [[nodiscard]] std::int64_t capacity() const { return capacity_; }

 private:
  void Unlist(Copy& copy);
  CopyPtr Use(Copy& copy);

  const Fd& folder_;
  const std::int64_t capacity_;
  std::atomic<std::uint64_t> next_serial_ = 0;

  std::mutex mutex_;
  std::list<CopyPtr> order_;  // The least recently used is first.
  absl::flat_hash_map<BlobId, absl::InlinedVector<Copy*, 1>> copies_;
  std::int64_t bytes_ = 0;
};

}  // namespace muster::staging
