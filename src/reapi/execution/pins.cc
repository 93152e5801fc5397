#include "reapi/execution/pins.h"

#include <absl/container/flat_hash_set.h>

#include "base/limits.h"
#include "blobs/tree.h"

namespace muster::reapi {

using blobs::BlobId;

Pins::Pin Pins::Hold(Roots roots) {
  Pin pin(new Roots(std::move(roots)), [this](const Roots* held) {
    const std::unique_ptr<const Roots> owned(held);
    const std::scoped_lock lock(mutex_);
    held_.erase(held);
  });
  const std::scoped_lock lock(mutex_);
  held_.insert(pin.get());
  return pin;
}

Result<> Pins::Keep(blobs::Cache& cache, std::vector<BlobId> trees,
                    const std::function<void(const BlobId&)>& keep) {
  {
    const std::scoped_lock lock(mutex_);
    for (const Roots* roots : held_) {
      keep(roots->action);
      keep(roots->command);
      trees.push_back(roots->inputs);
    }
  }
  // A tree may be incomplete or malformed. Its task finds that out, and here it just holds less.
  absl::flat_hash_set<BlobId> seen;
  while (!trees.empty()) {
    const BlobId id = std::move(trees.back());
    trees.pop_back();
    if (id.size > kMaxRecordBytes || !seen.insert(id).second) continue;
    keep(id);
    const Result<std::string> bytes = cache.Peek(id);
    if (!bytes && bytes.error().code != Code::kNotFound) return std::unexpected(bytes.error());
    re::Directory directory;
    if (!bytes || !directory.ParseFromString(*bytes)) continue;
    for (const re::FileNode& node : directory.files()) {
      if (const Result<BlobId> file = blobs::FromWire(node.digest())) keep(*file);
    }
    for (const re::DirectoryNode& node : directory.directories()) {
      if (Result<BlobId> child = blobs::FromWire(node.digest())) trees.push_back(*std::move(child));
    }
  }
  return {};
}

}  // namespace muster::reapi
