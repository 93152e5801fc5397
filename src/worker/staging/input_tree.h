#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "blobs/tree.h"
#include "worker/staging/claims.h"
#include "worker/transfer/remote.h"

namespace muster::staging {

using DirectoryPtr = std::shared_ptr<const re::Directory>;

// A tree that keeps every rule. It holds no paths, which could be far larger than its blobs.
struct InputTree {
  struct Folder {
    std::size_t parent = 0;
    const re::DirectoryNode* node = nullptr;  // Null for the root.
    std::size_t prefix_bytes = 0;             // Of the paths in it, with their slash.
    DirectoryPtr listing;
  };
  std::vector<Folder> folders;  // The root, and then each after its parent.

  [[nodiscard]] std::string PathOf(std::size_t folder, std::string_view name) const;
};

// Reads trees from the server, and keeps the Directories that it last used in memory. Thread-safe.
class TreeReader {
 public:
  struct Request {
    BlobId root;
    bool allows_absolute_links = false;
    std::optional<BlobId> command;  // It travels with the root, which saves a round trip.
  };
  struct Answer {
    InputTree tree;
    re::Command command;
  };

  explicit TreeReader(transfer::Remote& remote) : remote_(remote) {}

  // kNotFound or kDamaged if the server cannot supply a blob.
  Result<Answer> Read(const Request& request, Effort& effort);

 private:
  using Listings = absl::flat_hash_map<BlobId, DirectoryPtr>;
  using Entry = std::pair<BlobId, DirectoryPtr>;

  Result<> ReadFirst(const Request& request, Listings& listings, re::Command& command,
                     Effort& effort);
  Result<> ReadLevel(std::vector<BlobId> ids, Listings& listings, Effort& effort);
  Result<> Take(const BlobId& id, const std::string& bytes, Listings& listings);
  bool Recall(const BlobId& id, Listings& listings);

  transfer::Remote& remote_;
  Claims claims_;

  std::mutex mutex_;
  std::list<Entry> order_;  // The least recently used is first.
  absl::flat_hash_map<BlobId, std::list<Entry>::iterator> known_;
  std::int64_t bytes_ = 0;
};

}  // namespace muster::staging
