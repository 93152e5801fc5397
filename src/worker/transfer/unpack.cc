#include "worker/transfer/unpack.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "base/limits.h"
#include "base/random.h"
#include "blobs/digest.h"
#include "blobs/tree.h"

namespace muster::transfer {
namespace {

using Kind = Entry::Kind;
using Fill = std::function<Result<>(const Fd& file)>;

// What replaces a file is open to nobody that the file was closed to.
mode_t ModeFor(bool is_executable, const Fd& parent, const std::string& name) {
  const mode_t widest = is_executable ? ACCESSPERMS : DEFFILEMODE;
  struct stat old{};
  if (::fstatat(parent.get(), name.c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0) return widest;
  const mode_t readers_run = (old.st_mode & (S_IRGRP | S_IROTH)) >> 2;
  return widest & (old.st_mode | S_IXUSR | readers_run);
}

// A name in an open directory, and a draft of what is to have it.
class Spot {
 public:
  Spot(const Root& root, const std::string& path) : root_(root), path_(path) {}
  Spot(const Spot&) = delete;
  Spot& operator=(const Spot&) = delete;
  ~Spot() {
    if (!draft_.empty()) ::unlinkat(parent_.get(), draft_.c_str(), 0);
  }

  Result<> MakeDirectory() {
    MUSTER_TRY(Enter());
    if (::mkdirat(parent_.get(), name_.c_str(), ACCESSPERMS) == 0) return {};
    if (errno != EEXIST) return FailToWrite();
    const Result<Fd> directory = root_.Enter(path_);
    if (directory) return {};
    if (directory.error().code != Code::kNotFound) return std::unexpected(directory.error());
    return Fail(Code::kConflict,
                "cannot make the directory {}: a file or a link is there, and links are not "
                "followed; remove it, or fetch into another directory",
                root_.Show(path_));
  }

  Result<> MakeLink(const std::string& target) {
    MUSTER_TRY(Enter());
    if (::symlinkat(target.c_str(), parent_.get(), NewDraft()) != 0) return FailToWrite();
    return Publish();
  }

  Result<> MakeFile(bool is_executable, const Fill& fill) {
    MUSTER_TRY(Enter());
    const mode_t mode = ModeFor(is_executable, parent_, name_);
    // A file with no name leaves nothing behind if we are killed. Not every file system has them.
    static const bool can_name = ::access("/proc/self/fd", X_OK) == 0;
    Fd file(can_name ? ::openat(parent_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode) : -1);
    if (!file) {
      file = Fd(::openat(parent_.get(), NewDraft(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    }
    if (!file) return FailToWrite();
    if (const Result<> filled = fill(file); !filled) {
      const Error& error = filled.error();
      if (error.code != Code::kExhausted && error.code != Code::kInternal) return filled;
      return Fail(Code::kInternal, "{}: {}", root_.Show(path_), error.message);
    }
    if (draft_.empty() && ::linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file.get()).c_str(),
                                   parent_.get(), NewDraft(), AT_SYMLINK_FOLLOW) != 0) {
      return FailToWrite();
    }
    return Publish();
  }

 private:
  Result<> Enter() {
    auto [parent, name] = SplitPath(path_);
    name_ = std::move(name);
    Result<Fd> directory = root_.Enter(parent);
    if (!directory) return Fail(Code::kConflict, directory.error().message);
    parent_ = *std::move(directory);
    return {};
  }

  const char* NewDraft() {
    draft_ = ".muster-" + RandomToken();
    return draft_.c_str();
  }

  Result<> Publish() {
    if (::renameat(parent_.get(), draft_.c_str(), parent_.get(), name_.c_str()) != 0)
      return FailToWrite();
    draft_.clear();
    return {};
  }

  [[nodiscard]] std::unexpected<Error> FailToWrite() const {
    const int number = errno;
    return Fail(number == EISDIR ? Code::kConflict : Code::kInternal, "cannot write {}: {}",
                root_.Show(path_), std::generic_category().message(number));
  }

  const Root& root_;
  const std::string& path_;
  Fd parent_;
  std::string name_;
  std::string draft_;
};

Result<bool> IsThere(const Root& root, const std::string& path, const Entry& entry,
                     const Watch& watch) {
  if (entry.kind != Kind::kFile) return false;
  const Result<Fd> file = root.Open(path);
  struct stat status{};
  if (!file || ::fstat(file->get(), &status) != 0 || status.st_size != entry.id.size ||
      ((status.st_mode & S_IXUSR) != 0) != entry.is_executable) {
    return false;
  }
  constexpr std::int64_t kPieceBytes = 256 * kKiB;
  blobs::Digester digester;
  for (std::int64_t offset = 0; offset < entry.id.size; offset += kPieceBytes) {
    MUSTER_TRY(watch.Step());
    digester.Add(ReadAt(*file, offset, std::min(kPieceBytes, entry.id.size - offset)).value_or(""));
  }
  return digester.Finish() == entry.id.hash;
}

bool IsTaken(const Root& root, const std::string& path) {
  const auto [parent, name] = SplitPath(path);
  const Result<Fd> directory = root.Enter(parent);
  struct stat status{};
  return directory && ::fstatat(directory->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
}

// A tree on the server, of which only the Directories that are asked about are read.
class Tree {
 public:
  Tree(Remote& remote, const std::optional<BlobId>& root, const Watch& watch)
      : remote_(remote), root_(root), watch_(watch) {}

  Result<bool> Has(const std::string& path, const Entry& entry) {
    const auto [parent, name] = SplitPath(path);
    MUSTER_ASSIGN(const re::Directory* directory, List(parent));
    if (const re::SymlinkNode* link = Find(directory->symlinks(), name))
      return entry == Entry{.kind = Kind::kLink, .target = link->target()};
    const re::FileNode* file = Find(directory->files(), name);
    return file != nullptr && entry == Entry{.kind = Kind::kFile,
                                             .is_executable = file->is_executable(),
                                             .id = IdOf(file->digest())};
  }

 private:
  static BlobId IdOf(const re::Digest& digest) { return {digest.hash(), digest.size_bytes()}; }

  template <typename Node>
  static const Node* Find(const google::protobuf::RepeatedPtrField<Node>& sorted,
                          const std::string& name) {
    const auto found = std::partition_point(sorted.begin(), sorted.end(),
                                            [&](const Node& node) { return node.name() < name; });
    return found != sorted.end() && found->name() == name ? &*found : nullptr;
  }

  // Empty if the tree has no such directory, or the server has evicted it.
  Result<const re::Directory*> List(const std::string& path) {
    const auto [place, is_new] = listings_.try_emplace(path);
    re::Directory* listing = &place->second;
    if (!is_new || !root_) return listing;
    BlobId id = *root_;
    if (!path.empty()) {
      const auto [parent, name] = SplitPath(path);
      MUSTER_ASSIGN(const re::Directory* outer, List(parent));
      const re::DirectoryNode* node = Find(outer->directories(), name);
      if (node == nullptr) return listing;
      id = IdOf(node->digest());
    }
    const Result<std::string> bytes = Download(remote_, id, watch_);
    if (!bytes && bytes.error().code != Code::kNotFound) return std::unexpected(bytes.error());
    if (bytes && !listing->ParseFromString(*bytes)) listing->Clear();
    return listing;
  }

  Remote& remote_;
  const std::optional<BlobId>& root_;
  const Watch& watch_;
  std::map<std::string, re::Directory> listings_;
};

}  // namespace

Result<> Unpack(Remote& remote, const Entries& entries, const Root& root, const Watch& watch,
                const std::optional<BlobId>& uploaded) {
  Tree original(remote, uploaded, watch);
  std::map<BlobId, std::vector<const Entries::value_type*>> small;
  // A directory sorts before what is in it.
  for (const Entries::value_type& item : entries) {
    const auto& [path, entry] = item;
    MUSTER_TRY(watch.Step());
    if (entry.kind == Kind::kDirectory) {
      MUSTER_TRY(Spot(root, path).MakeDirectory());
      continue;
    }
    MUSTER_ASSIGN(const bool is_there, IsThere(root, path, entry, watch));
    if (is_there) continue;
    MUSTER_ASSIGN(const bool is_old,
                  uploaded&& IsTaken(root, path) ? original.Has(path, entry) : false);
    if (is_old) continue;
    if (entry.kind == Kind::kLink) {
      MUSTER_TRY(Spot(root, path).MakeLink(entry.target));
      continue;
    }
    if (entry.id.size <= kSmallBlobBytes) {
      small[entry.id].push_back(&item);
      continue;
    }
    const auto fill = [&](const Fd& file) { return DownloadInto(remote, entry.id, file, watch); };
    MUSTER_TRY(Spot(root, path).MakeFile(entry.is_executable, fill));
  }

  std::vector<BlobId> ids;
  ids.reserve(small.size());
  for (const auto& [id, items] : small) ids.push_back(id);
  const auto write = [&](const BlobId& id, const std::string& bytes) -> Result<> {
    const auto fill = [&](const Fd& file) { return WriteAt(file, 0, bytes); };
    for (const Entries::value_type* item : small.at(id)) {
      MUSTER_TRY(Spot(root, item->first).MakeFile(item->second.is_executable, fill));
    }
    return {};
  };
  return Download(remote, ids, write, watch);
}

}  // namespace muster::transfer
