#include "reapi/execution/inputs.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "base/limits.h"
#include "base/units.h"
#include "base/words.h"
#include "blobs/key.h"
#include "client/text.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

// More would not fit in a message. A client that uploads these and asks again hears of the rest.
constexpr std::size_t kMostViolations = 20'000;
// A smaller file is fetched in next to no time.
constexpr std::int64_t kLeastWeighed = 64 * kKiB;

class Surveyor {
 public:
  explicit Surveyor(blobs::Cache& cache) : cache_(cache) {}

  Result<Survey> Run(const BlobId& root) {
    MUSTER_TRY(Visit(root, 0));
    if (bytes_ > cache_.capacity()) {
      return Fail(Code::kConflict,
                  "the blob store is too small: the action's inputs are at least {}, and it holds "
                  "{}; raise the server's --max-blobs",
                  FormatBytes(bytes_), FormatBytes(cache_.capacity()));
    }
    std::vector<BlobId> files(files_.begin(), files_.end());
    MUSTER_ASSIGN(Survey survey, FindMissing(files));
    survey.footprint.push_back({.key = blobs::KeyOf(root), .bytes = bytes_});
    std::erase_if(files, [](const BlobId& file) { return file.size < kLeastWeighed; });
    std::ranges::sort(files, std::greater(),
                      [](const BlobId& file) { return std::tie(file.size, file.hash); });
    for (const BlobId& file : files | std::views::take(core::kFootprintSize - 1))
      survey.footprint.push_back({.key = blobs::KeyOf(file), .bytes = file.size});
    return survey;
  }

 private:
  // Of all that is below a directory.
  struct Extent {
    std::int64_t entries = 0;
    std::size_t depth = 0;
  };

  Result<Survey> FindMissing(const std::vector<BlobId>& files) {
    Survey survey;
    MUSTER_ASSIGN(survey.missing, cache_.FindMissing(files));
    std::ranges::move(missing_, std::back_inserter(survey.missing));
    std::ranges::sort(survey.missing);
    return survey;
  }

  // Each directory is read once, since a few that hold each other many times can make a vast tree.
  Result<Extent> Visit(const BlobId& id, std::size_t depth) {
    const auto known = directories_.find(id);
    Extent extent = known != directories_.end() ? known->second : Extent();
    if (depth + extent.depth > kMaxTreeDepth)
      return Fail(Code::kInvalid, "the inputs are over {} directories deep", kMaxTreeDepth);
    if (known != directories_.end()) return extent;

    Weigh(id);
    re::Directory directory;
    if (Result<> read = ReadRecord(cache_, id, "an input directory", directory); !read) {
      if (read.error().code != Code::kNotFound) return std::unexpected(std::move(read).error());
      missing_.push_back(id);
    }
    MUSTER_TRY(Take(directory));
    extent.entries =
        directory.files_size() + directory.symlinks_size() + directory.directories_size();
    for (const re::DirectoryNode& node : directory.directories()) {
      MUSTER_ASSIGN(const Extent below, Visit(*blobs::FromWire(node.digest()), depth + 1));
      extent.entries += below.entries;
      extent.depth = std::max(extent.depth, below.depth + 1);
      if (extent.entries > kMaxTreeEntries) break;
    }
    if (extent.entries > kMaxTreeEntries)
      return Fail(Code::kInvalid, "the inputs are over {} files and directories", kMaxTreeEntries);
    return directories_[id] = extent;
  }

  Result<> Take(const re::Directory& directory) {
    MUSTER_TRY(blobs::CheckDirectory(directory));
    for (const re::SymlinkNode& link : directory.symlinks()) {
      if (!link.target().starts_with('/')) continue;
      return Fail(Code::kInvalid,
                  "the input {} is a link to the absolute path {}; make it relative",
                  Printable(link.name()), Printable(link.target()));
    }
    for (const re::FileNode& node : directory.files()) {
      if (const auto [file, is_new] = files_.insert(*blobs::FromWire(node.digest())); is_new)
        Weigh(*file);
    }
    return {};
  }

  // Sizes are only claimed, so their sum must not be able to overflow.
  void Weigh(const BlobId& id) {
    bytes_ = std::min(bytes_ + std::min(id.size, kMaxQuantity), kMaxQuantity);
  }

  blobs::Cache& cache_;
  absl::flat_hash_map<BlobId, Extent> directories_;
  absl::flat_hash_set<BlobId> files_;
  std::vector<BlobId> missing_;
  std::int64_t bytes_ = 0;
};

}  // namespace

Result<> ReadRecord(blobs::Cache& cache, const BlobId& id, std::string_view what,
                    google::protobuf::MessageLite& record) {
  if (id.size > kMaxRecordBytes) {
    return Fail(Code::kInvalid, "{} has {} bytes, and the limit is {}", what, id.size,
                kMaxRecordBytes);
  }
  MUSTER_ASSIGN(const std::string bytes, cache.Get(id));
  if (record.ParseFromString(bytes)) return {};
  return Fail(Code::kInvalid, "the blob {} is named as {}, and is not one", id.ToString(), what);
}

Result<Survey> SurveyInputs(blobs::Cache& cache, const BlobId& root) {
  return Surveyor(cache).Run(root);
}

google::rpc::Status MissingStatus(const std::vector<BlobId>& missing) {
  google::rpc::PreconditionFailure failure;
  for (const BlobId& id : missing | std::views::take(kMostViolations)) {
    google::rpc::PreconditionFailure::Violation& violation = *failure.add_violations();
    violation.set_type("MISSING");
    violation.set_subject("blobs/" + id.ToString());
  }
  google::rpc::Status status;
  status.set_code(std::to_underlying(Code::kConflict));
  status.set_message(fmt::format("the store lacks {} of the action; upload again",
                                 Counted(std::ssize(missing), "blob")));
  status.add_details()->PackFrom(failure);
  return status;
}

}  // namespace muster::reapi
