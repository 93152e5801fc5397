#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "base/limits.h"
#include "blobs/tree.h"
#include "client/text.h"
#include "worker/transfer/unpack.h"

namespace muster::transfer {
namespace {

using Kind = Entry::Kind;
using Children = absl::flat_hash_map<BlobId, const re::Directory*>;

// A small Tree can stand for a vast list, by naming one directory many times.
constexpr std::size_t kMaxListBytes = 512 * kMiB;

template <typename Record>
Result<Record> Read(const ReadBlob& read, const BlobId& id) {
  MUSTER_ASSIGN(const std::string bytes, read(id));
  Record record;
  if (record.ParseFromString(bytes)) return record;
  return Fail(Code::kInvalid, "the blob {} is not a list of files", id.ToString());
}

class Lister {
 public:
  Lister(const ReadBlob& read, const Watch& watch) : read_(read), watch_(watch) {}

  Result<> AddFile(const std::string& path, const auto& file) {
    MUSTER_ASSIGN(BlobId id, blobs::FromWire(file.digest()));
    return Add(path,
               {.kind = Kind::kFile, .is_executable = file.is_executable(), .id = std::move(id)});
  }

  Result<> AddLink(const std::string& path, const std::string& target) {
    if (target.empty() || target.size() > kMaxPathBytes || target.contains('\0'))
      return Fail(Code::kInvalid, "the link '{}' has no proper target", Printable(path));
    return Add(path, {.kind = Kind::kLink, .target = target});
  }

  Result<> AddTree(const re::OutputDirectory& output) {
    MUSTER_ASSIGN(const BlobId id, blobs::FromWire(output.tree_digest()));
    MUSTER_ASSIGN(const auto tree, Read<re::Tree>(read_, id));
    MUSTER_TRY(blobs::CheckDirectory(tree.root()));
    Children children = {{BlobId::Of(""), &re::Directory::default_instance()}};
    for (const re::Directory& child : tree.children()) {
      MUSTER_TRY(blobs::CheckDirectory(child));
      children[BlobId::Of(child.SerializeAsString())] = &child;
    }
    return AddDirectory(output.path() == "." ? "" : output.path(), tree.root(), children);
  }

  Entries Take() { return std::move(entries_); }

 private:
  Result<> AddDirectory(const std::string& path, const re::Directory& directory,
                        const Children& children) {
    if (!path.empty()) MUSTER_TRY(Add(path, {}));
    for (const re::FileNode& file : directory.files()) {
      MUSTER_TRY(AddFile(JoinPath(path, file.name()), file));
    }
    for (const re::SymlinkNode& link : directory.symlinks()) {
      MUSTER_TRY(AddLink(JoinPath(path, link.name()), link.target()));
    }
    for (const re::DirectoryNode& node : directory.directories()) {
      const std::string inner = JoinPath(path, node.name());
      const auto child = children.find({node.digest().hash(), node.digest().size_bytes()});
      if (child == children.end())
        return Fail(Code::kInvalid, "the directory '{}' is not in its tree", Printable(inner));
      MUSTER_TRY(AddDirectory(inner, *child->second, children));
    }
    return {};
  }

  // With its parents, which shows up a path that leads through a link or a file.
  Result<> Add(std::string path, Entry entry) {
    MUSTER_TRY(watch_.Step());
    MUSTER_TRY(blobs::CheckPath("the output", path));
    const bool is_too_deep = std::cmp_greater(std::ranges::count(path, '/'), kMaxTreeDepth);
    for (; !path.empty(); path = SplitPath(path).first, entry = {}) {
      const auto [place, is_new] = entries_.try_emplace(path, entry);
      if (place->second != entry)
        return Fail(Code::kInvalid, "two different outputs are at '{}'", Printable(path));
      if (!is_new) break;
      bytes_ += path.size() + entry.target.size();
    }
    if (!is_too_deep && ++visits_ <= kMaxTreeEntries && bytes_ <= kMaxListBytes) return {};
    return Fail(Code::kInvalid, "the outputs are too many, or lie too deep");
  }

  const ReadBlob& read_;
  const Watch& watch_;
  Entries entries_;
  std::int64_t visits_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Result<Entries> ListOutputs(const ReadBlob& read, const BlobId& result,
                            const std::function<bool(const std::string& path)>& was_asked_for,
                            const Watch& watch) {
  MUSTER_ASSIGN(const auto outputs, Read<re::ActionResult>(read, result));
  const auto check = [&](const std::string& path) -> Result<> {
    if (was_asked_for(path)) return {};
    return Fail(Code::kInvalid, "the output '{}' was not asked for", Printable(path));
  };
  Lister lister(read, watch);
  for (const re::OutputFile& file : outputs.output_files()) {
    MUSTER_TRY(check(file.path()));
    MUSTER_TRY(lister.AddFile(file.path(), file));
  }
  for (const auto* links : {&outputs.output_symlinks(), &outputs.output_file_symlinks(),
                            &outputs.output_directory_symlinks()}) {
    for (const re::OutputSymlink& link : *links) {
      MUSTER_TRY(check(link.path()));
      MUSTER_TRY(lister.AddLink(link.path(), link.target()));
    }
  }
  for (const re::OutputDirectory& directory : outputs.output_directories()) {
    MUSTER_TRY(check(directory.path()));
    MUSTER_TRY(lister.AddTree(directory));
  }
  return lister.Take();
}

}  // namespace muster::transfer
