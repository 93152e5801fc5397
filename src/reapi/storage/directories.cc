#include "reapi/storage/directories.h"

#include <queue>

#include <absl/container/node_hash_set.h>

#include "base/limits.h"

namespace muster::reapi {

using blobs::BlobId;

Result<> ReadMessage(blobs::Cache& cache, const BlobId& id, google::protobuf::Message& message) {
  const std::string& kind = message.GetDescriptor()->name();
  if (id.size > kMaxRecordBytes) {
    return Fail(Code::kInvalid, "the {} {} is over the limit of {} bytes", kind, id.ToString(),
                kMaxRecordBytes);
  }
  MUSTER_ASSIGN(const std::string bytes, cache.Get(id));
  if (message.ParseFromString(bytes)) return {};
  return Fail(Code::kInvalid, "the blob {} is not a {}", id.ToString(), kind);
}

Result<> VisitDirectories(blobs::Cache& cache, const BlobId& root, IfAbsent if_absent,
                          const std::function<Result<>(const re::Directory&)>& visit) {
  absl::node_hash_set<BlobId> seen;
  std::queue<const BlobId*> waiting;
  for (waiting.push(&root); !waiting.empty(); waiting.pop()) {
    re::Directory directory;
    if (Result<> read = ReadMessage(cache, *waiting.front(), directory); !read) {
      const bool may_be_absent = if_absent == IfAbsent::kSkip && waiting.front() != &root;
      if (may_be_absent && read.error().code == Code::kNotFound) continue;
      return read;
    }
    for (const re::DirectoryNode& child : directory.directories()) {
      MUSTER_ASSIGN(BlobId id, blobs::FromWire(child.digest()));
      if (const auto [kept, is_new] = seen.insert(std::move(id)); is_new) waiting.push(&*kept);
    }
    if (std::ssize(seen) > kMaxTreeEntries) {
      return Fail(Code::kInvalid, "the tree {} has over {} directories", root.ToString(),
                  kMaxTreeEntries);
    }
    MUSTER_TRY(visit(directory));
  }
  return {};
}

}  // namespace muster::reapi
