#include <algorithm>
#include <unordered_set>

#include "base/limits.h"
#include "blobs/cache.h"
#include "client/text.h"
#include "client/wire.h"
#include "server/api/handlers.h"
#include "worker/transfer/scan.h"
#include "worker/transfer/unpack.h"

namespace muster::server {
namespace {

using blobs::BlobId;
using transfer::Entry;
using transfer::Node;

constexpr int kFilesPerPage = 1000;
constexpr int kMostUploadedFiles = 100'000;
constexpr std::size_t kMostUploadedDirectories = 20'000;
constexpr std::size_t kFileChunkBytes = 256 * kKiB;

Result<Node> NodeOf(const v1::File& file) {
  if (file.has_link()) {
    const std::string& target = file.link();
    if (!target.empty() && target.size() <= kMaxPathBytes && !target.contains('\0') &&
        !target.starts_with('/'))
      return Node{.kind = Node::Kind::kLink, .target = target};
    return Fail(Code::kInvalid, "the link '{}' needs a relative target", Printable(file.path()));
  }
  Node node{.kind = Node::Kind::kFile, .is_executable = file.executable()};
  MUSTER_ASSIGN(node.id,
                file.has_digest() ? BlobId::Parse(file.digest()) : BlobId::Of(file.content()));
  return node;
}

void Fill(const std::string& path, const auto& entry, v1::File& wire) {
  wire.set_path(client::ToMessageText(path));
  if (!entry.target.empty()) {
    wire.set_link(client::ToMessageText(entry.target));
    return;
  }
  wire.set_digest(entry.id.ToString());
  wire.set_size_bytes(entry.id.size);
  wire.set_executable(entry.is_executable);
}

// A short path can name many, and each costs memory and a blob.
Result<> CheckDirectories(const v1::UploadRequest& request) {
  std::unordered_set<std::string_view> directories;
  for (const v1::File& file : request.files()) {
    std::string_view path = std::string_view(file.path()).substr(0, kMaxPathBytes);
    while (path.contains('/') &&
           directories.insert(path = path.substr(0, path.rfind('/'))).second) {
      if (directories.size() <= kMostUploadedDirectories) continue;
      return Fail(Code::kInvalid, "an upload can have at most {} directories; send an archive",
                  kMostUploadedDirectories);
    }
  }
  return {};
}

Error AsEvicted(Error error) {
  if (error.code == Code::kNotFound)
    error.message = "the files have been evicted from the server's cache; run the task again";
  return error;
}

// For a ListFilesRequest or a ReadFileRequest.
Result<transfer::Entries> OutputsOf(const Call& call, const auto& request) {
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  v1::ListTasksRequest one;
  one.set_job(NameOf(job.record.id));
  one.set_from_task(request.has_task() ? request.task() : job.info.first_task);
  one.set_limit(1);
  MUSTER_TRY(FindTask(job, one.from_task()));
  MUSTER_ASSIGN(const v1::ListTasksResponse listed, Handle(call, one));
  const v1::Task& task = listed.tasks(0);
  if (!task.has_outcome())
    return Fail(Code::kConflict, "task {} of job {} has not ended; wait for it", task.task(),
                one.job());
  if (task.outcome().files().empty()) return transfer::Entries();
  MUSTER_ASSIGN(const BlobId result, BlobId::Parse(task.outcome().files()));
  const auto read = [&](const BlobId& id) -> Result<std::string> {
    if (id.size <= kMaxRecordBytes) return call.site.cache.Get(id);
    return Fail(Code::kInvalid, "the blob {} is too large to be a list of files", id.ToString());
  };
  auto entries = transfer::ListOutputs(read, result, [](const std::string&) { return true; }, {});
  if (!entries) return std::unexpected(AsEvicted(entries.error()));
  return entries;
}

}  // namespace

Result<v1::UploadResponse> Handle(const Call& call, const v1::UploadRequest& request) {
  if (request.files_size() > kMostUploadedFiles)
    return Fail(Code::kInvalid, "an upload can have at most {} files; send an archive",
                kMostUploadedFiles);
  MUSTER_TRY(CheckDirectories(request));
  v1::UploadResponse response;
  std::vector<std::pair<std::string, Node>> nodes;
  std::vector<blobs::Cache::Blob> contents;
  std::vector<BlobId> named;
  for (const v1::File& file : request.files()) {
    MUSTER_ASSIGN(Node node, NodeOf(file));
    if (file.has_digest()) named.push_back(node.id);
    if (!file.content().empty()) contents.push_back({.id = node.id, .bytes = file.content()});
    Fill(file.path(), node, *response.add_files());
    nodes.emplace_back(file.path(), std::move(node));
  }
  MUSTER_ASSIGN(const transfer::PackedTree tree, transfer::PackNodes(std::move(nodes)));
  for (const transfer::Source& directory : tree.blobs.sources)
    contents.push_back({.id = directory.id, .bytes = directory.bytes});
  for (const Result<>& stored : call.site.cache.Put(contents)) {
    MUSTER_TRY(stored);
  }
  MUSTER_ASSIGN(const std::vector<BlobId> missing, call.site.cache.FindMissing(named));
  if (!missing.empty())
    return Fail(Code::kNotFound, "the server has no {}; send that file's content",
                missing[0].ToString());
  response.set_upload(tree.root.ToString());
  return response;
}

Result<v1::ListFilesResponse> Handle(const Call& call, const v1::ListFilesRequest& request) {
  MUSTER_ASSIGN(const transfer::Entries entries, OutputsOf(call, request));
  // A count, since a path need not be text.
  const std::optional<std::size_t> skipped =
      request.cursor().empty() ? 0 : ToNumber<std::size_t>(request.cursor());
  if (!skipped) return Fail(Code::kInvalid, "the cursor is not a `next_cursor` of this call");
  v1::ListFilesResponse response;
  for (std::size_t seen = 0; const auto& [path, entry] : entries) {
    if (entry.kind == Entry::Kind::kDirectory || ++seen <= *skipped) continue;
    if (response.files_size() == kFilesPerPage) {
      response.set_next_cursor(std::to_string(seen - 1));
      break;
    }
    Fill(path, entry, *response.add_files());
  }
  return response;
}

Result<> Handle(const Call& call, const v1::ReadFileRequest& request,
                const std::function<bool(const v1::FileChunk&)>& send) {
  MUSTER_ASSIGN(const transfer::Entries entries, OutputsOf(call, request));
  const auto entry = entries.find(request.path());
  if (entry == entries.end() || entry->second.kind != Entry::Kind::kFile) {
    return Fail(Code::kNotFound, "the task left no file '{}'; list its files to see them",
                Printable(request.path().substr(0, kMaxPathBytes)));
  }
  const BlobId& id = entry->second.id;
  if (id.size == 0) return {};
  const auto reader = call.site.cache.OpenReader(id);
  if (!reader) return std::unexpected(AsEvicted(reader.error()));
  v1::FileChunk chunk;
  for (std::int64_t offset = 0; offset < id.size; offset += kFileChunkBytes) {
    MUSTER_TRY(call.caller.CheckNotRevoked());
    MUSTER_ASSIGN(*chunk.mutable_data(), (*reader)->Read(offset, kFileChunkBytes));
    if (!send(chunk)) return Fail(Code::kUnavailable, "the call has ended");
  }
  return {};
}

}  // namespace muster::server
