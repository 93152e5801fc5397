#include "reapi/action_cache.h"

#include <absl/container/flat_hash_set.h>

#include "base/limits.h"
#include "reapi/storage/directories.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

std::string KeyOf(const std::string& partition, const BlobId& action) {
  return fmt::format("{}/{}", action.ToString(), partition);
}

// Gathers the blobs that a result names. It reads those that name others, which renews them.
class Outputs {
 public:
  explicit Outputs(blobs::Cache& cache) : cache_(cache) {}

  Result<> Renew(const re::ActionResult& result) {
    for (const re::Digest* stream : {&result.stdout_digest(), &result.stderr_digest()}) {
      if (stream->hash().empty()) continue;
      MUSTER_TRY(Add(*stream));
    }
    for (const re::OutputFile& file : result.output_files()) {
      MUSTER_TRY(Add(file.digest()));
    }
    for (const re::OutputDirectory& directory : result.output_directories()) {
      if (directory.has_root_directory_digest()) {
        MUSTER_TRY(AddDirectories(directory.root_directory_digest()));
      }
      if (directory.has_tree_digest() || !directory.has_root_directory_digest()) {
        MUSTER_TRY(AddTree(directory.tree_digest()));
      }
    }
    MUSTER_ASSIGN(const auto missing, cache_.FindMissing(std::vector(ids_.begin(), ids_.end())));
    if (!missing.empty()) return Fail(Code::kNotFound, "an output is gone");
    return {};
  }

 private:
  Result<> Add(const re::Digest& digest) {
    MUSTER_ASSIGN(BlobId id, blobs::FromWire(digest));
    ids_.insert(std::move(id));
    return {};
  }

  Result<> AddFiles(const re::Directory& directory) {
    for (const re::FileNode& file : directory.files()) {
      MUSTER_TRY(Add(file.digest()));
    }
    return {};
  }

  Result<> AddTree(const re::Digest& digest) {
    MUSTER_ASSIGN(const BlobId id, blobs::FromWire(digest));
    re::Tree tree;
    MUSTER_TRY(ReadMessage(cache_, id, tree));
    for (const re::Directory& child : tree.children()) {
      MUSTER_TRY(AddFiles(child));
    }
    return AddFiles(tree.root());
  }

  Result<> AddDirectories(const re::Digest& digest) {
    MUSTER_ASSIGN(const BlobId root, blobs::FromWire(digest));
    return VisitDirectories(cache_, root, IfAbsent::kFail,
                            [&](const re::Directory& directory) { return AddFiles(directory); });
  }

  blobs::Cache& cache_;
  absl::flat_hash_set<BlobId> ids_;
};

}  // namespace

Result<bool> RenewOutputs(blobs::Cache& cache, const re::ActionResult& result) {
  const Result<> renewed = Outputs(cache).Renew(result);
  if (renewed) return true;
  // What is malformed is of no more use to a client than what is gone.
  const Code code = renewed.error().code;
  if (code == Code::kNotFound || code == Code::kInvalid) return false;
  return std::unexpected(renewed.error());
}

Result<std::optional<re::ActionResult>> FindResult(blobs::Cache& cache,
                                                   const std::string& partition,
                                                   const BlobId& action) {
  MUSTER_ASSIGN(const std::optional<std::string> entry, cache.GetEntry(KeyOf(partition, action)));
  re::ActionResult result;
  if (!entry || !result.ParseFromString(*entry)) return std::nullopt;
  MUSTER_ASSIGN(const bool is_whole, RenewOutputs(cache, result));
  if (!is_whole) return std::nullopt;
  return result;
}

Result<> StoreResult(blobs::Cache& cache, const std::string& partition, const BlobId& action,
                     const re::ActionResult& result) {
  return cache.PutEntry(KeyOf(partition, action), result.SerializeAsString());
}

void Inline(blobs::Cache& cache, const Inlining& wanted, re::ActionResult& result) {
  if (!wanted.of_stdout && !wanted.of_stderr && wanted.files.empty()) return;
  std::int64_t room = kMaxBatchBytes - static_cast<std::int64_t>(result.ByteSizeLong());
  const auto fill = [&](const re::Digest& digest, std::string& contents) {
    const Result<BlobId> id = blobs::FromWire(digest);
    if (!id || id->size > room) return;
    if (Result<std::string> bytes = cache.Get(*id)) {
      contents = *std::move(bytes);
      room -= id->size;
    }
  };
  if (wanted.of_stdout) fill(result.stdout_digest(), *result.mutable_stdout_raw());
  if (wanted.of_stderr) fill(result.stderr_digest(), *result.mutable_stderr_raw());
  const absl::flat_hash_set<std::string> paths(wanted.files.begin(), wanted.files.end());
  for (re::OutputFile& file : *result.mutable_output_files()) {
    if (paths.contains(file.path())) fill(file.digest(), *file.mutable_contents());
  }
}

}  // namespace muster::reapi
