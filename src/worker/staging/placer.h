#pragma once

#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "worker/staging/input_tree.h"
#include "worker/staging/site.h"

namespace muster::staging {

// Puts a tree's files in a task's directory, so that nothing done to them reaches the cache or
// another task:
//
//                            read-only              writable
//   tasks run as another     linked, and shared     copied
//   tasks run as the worker  lent, or if small copied
//
// A loan is a link to a copy that no other task has until this one is gone.
class Placer {
 public:
  // Up to this size, a checked copy costs less than keeping track of a loan.
  static constexpr std::int64_t kSmallBytes = 128 << 10;

  Placer(transfer::Remote& remote, const InputTree& tree, TaskDirectory& directory,
         bool is_writable, Effort& effort);

  // The folders must be there, and no link yet. kNotFound or kDamaged if the server cannot supply
  // a blob.
  Result<> PlaceAll(Claims& claims);

 private:
  using CopyPtr = FileCache::CopyPtr;
  struct Name {
    std::size_t folder = 0;
    const re::FileNode* node = nullptr;
  };
  // Those that a blob has yet to get. The last is next, and those of one mode lie together.
  using Names = std::vector<Name>;

  Result<bool> FromCache(const BlobId& id);
  Result<> FromServer(std::span<const BlobId> ids);
  Result<> Download(const BlobId& id, const std::function<Result<>(const Fd&)>& fill);

  // These return false, or null, if the cache turns out to have no good copy.
  Result<bool> WriteSmall(const BlobId& id, Names& names);
  Result<bool> CopyNext(const BlobId& id, Names& names);
  Result<bool> CopyOut(const CopyPtr& copy, Names& names);
  Result<bool> LinkNext(const BlobId& id, Names& names);
  Result<CopyPtr> Share(const BlobId& id, bool is_executable);
  Result<CopyPtr> Borrow(const BlobId& id);
  Result<CopyPtr> Duplicate(const BlobId& id, bool is_executable);

  Result<> Write(const std::string& bytes, Names& names);
  Result<Fd> Create(const Name& name);
  Result<CopyPtr> Store(const BlobId& id, bool is_executable,
                        const std::function<Result<>(const Fd&)>& fill);
  Result<bool> Check(const CopyPtr& copy);
  [[nodiscard]] bool IsWritten(const BlobId& id) const;
  [[nodiscard]] mode_t ModeOf(bool is_executable) const;

  transfer::Remote& remote_;
  const InputTree& tree_;
  TaskDirectory& directory_;
  FileCache& cache_;
  const bool is_writable_;
  const bool lends_;
  Effort& effort_;

  absl::flat_hash_map<BlobId, Names> wanted_;
  CopyPtr unused_loan_;       // Just downloaded.
  bool is_at_limit_ = false;  // The last copy that was linked can take no more names.
};

}  // namespace muster::staging
