#include "reapi/action_cache.h"
#include "reapi/storage/handlers.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

// Bytes that came inline become a blob, so that only those who ask are sent them.
Result<> MoveToBlob(blobs::Cache& cache, std::string& bytes, re::Digest& digest) {
  if (digest.hash().empty()) digest = blobs::ToWire(BlobId::Of(bytes));
  MUSTER_ASSIGN(const BlobId id, blobs::FromWire(digest));
  if (bytes.empty()) return {};
  const blobs::Cache::Blob blob{.id = id, .bytes = bytes};
  MUSTER_TRY(cache.Put({&blob, 1}).front());
  bytes.clear();
  return {};
}

// Whether its blobs are there is asked at each hit, so they may be uploaded after it.
Result<> Normalize(blobs::Cache& cache, re::ActionResult& result) {
  if (result.has_stdout_digest() || !result.stdout_raw().empty()) {
    MUSTER_TRY(MoveToBlob(cache, *result.mutable_stdout_raw(), *result.mutable_stdout_digest()));
  }
  if (result.has_stderr_digest() || !result.stderr_raw().empty()) {
    MUSTER_TRY(MoveToBlob(cache, *result.mutable_stderr_raw(), *result.mutable_stderr_digest()));
  }
  for (re::OutputFile& file : *result.mutable_output_files()) {
    MUSTER_TRY(MoveToBlob(cache, *file.mutable_contents(), *file.mutable_digest()));
  }
  for (const re::OutputDirectory& directory : result.output_directories()) {
    if (directory.has_root_directory_digest()) {
      MUSTER_TRY(blobs::FromWire(directory.root_directory_digest()));
      if (!directory.has_tree_digest()) continue;
    }
    MUSTER_TRY(blobs::FromWire(directory.tree_digest()));
  }
  return {};
}

}  // namespace

Result<re::ActionResult> Handle(const StorageCall& call,
                                const re::GetActionResultRequest& request) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_ASSIGN(const BlobId action, blobs::FromWire(request.action_digest()));
  MUSTER_ASSIGN(auto result, FindResult(call.cache, call.visitor.partition, action));
  if (!result) return Fail(Code::kNotFound, "no result is cached for {}", action.ToString());
  const auto& files = request.inline_output_files();
  Inline(call.cache,
         {.of_stdout = request.inline_stdout(),
          .of_stderr = request.inline_stderr(),
          .files = {files.begin(), files.end()}},
         *result);
  return *std::move(result);
}

// The action is not read: some clients key their results by blobs of their own making.
Result<re::ActionResult> Handle(const StorageCall& call,
                                const re::UpdateActionResultRequest& request) {
  MUSTER_TRY(CheckDigestFunction(request.digest_function()));
  MUSTER_ASSIGN(const BlobId action, blobs::FromWire(request.action_digest()));
  if (!request.has_action_result()) return Fail(Code::kInvalid, "the request holds no result");
  re::ActionResult result = request.action_result();
  MUSTER_TRY(Normalize(call.cache, result));
  // A cached failure would fail everyone's build until it was evicted.
  if (result.exit_code() == 0) {
    MUSTER_TRY(StoreResult(call.cache, call.visitor.partition, action, result));
  }
  return result;
}

}  // namespace muster::reapi
