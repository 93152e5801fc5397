#include "worker/staging/placer.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "worker/staging/contents.h"

namespace muster::staging {
namespace {

constexpr mode_t ReadOnly(bool is_executable) { return is_executable ? 0555 : 0444; }

}  // namespace

Placer::Placer(transfer::Remote& remote, const InputTree& tree, TaskDirectory& directory,
               bool is_writable, Effort& effort)
    : remote_(remote),
      tree_(tree),
      directory_(directory),
      cache_(directory.site().cache()),
      is_writable_(is_writable),
      lends_(!directory.site().owner()),
      effort_(effort) {}

mode_t Placer::ModeOf(bool is_executable) const {
  return ReadOnly(is_executable) | (is_writable_ ? S_IWUSR : 0);
}

bool Placer::IsWritten(const BlobId& id) const {
  return id.size <= kSmallBytes && (lends_ || is_writable_);
}

Result<> Placer::PlaceAll(Claims& claims) {
  for (std::size_t folder = 0; folder < tree_.folders.size(); ++folder) {
    MUSTER_TRY(effort_.Step());
    for (const re::FileNode& file : tree_.folders[folder].listing->files()) {
      wanted_[{.hash = file.digest().hash(), .size = file.digest().size_bytes()}].push_back(
          {folder, &file});
    }
  }
  std::vector<BlobId> ids;
  for (auto& [id, names] : wanted_) {
    std::ranges::partition(names, [](const Name& name) { return name.node->is_executable(); });
    ids.push_back(id);
  }
  // Small ones then share batches, and tasks with the same inputs take turns at the large.
  std::ranges::sort(ids, {}, &BlobId::size);
  return claims.Gather(std::move(ids),
                       {.from_cache = std::bind_front(&Placer::FromCache, this),
                        .from_server = std::bind_front(&Placer::FromServer, this)},
                       effort_);
}

Result<bool> Placer::FromCache(const BlobId& id) {
  Names& names = wanted_.at(id);
  if (id.IsEmptyBlob()) {
    MUSTER_TRY(Write("", names));
    return true;
  }
  if (IsWritten(id)) return WriteSmall(id, names);
  while (!names.empty()) {
    MUSTER_ASSIGN(const bool is_cached,
                  is_writable_ && !lends_ ? CopyNext(id, names) : LinkNext(id, names));
    if (!is_cached) return false;
  }
  return true;
}

Result<> Placer::FromServer(std::span<const BlobId> ids) {
  const transfer::Watch& watch = effort_.watch();
  const auto take = [&](const BlobId& id, const std::string& bytes) -> Result<> {
    Names& names = wanted_.at(id);
    if (names.empty()) return {};  // An earlier try got this far.
    const auto fill = [&](const Fd& file) { return WriteAt(file, 0, bytes); };
    if (!IsWritten(id)) return Download(id, fill);
    MUSTER_TRY(Store(id, names.back().node->is_executable(), fill));
    return Write(bytes, names);
  };
  const auto stream = [&](const Fd& file) {
    return effort_.Persist(Effort::Direction::kDown, [&] {
      return transfer::DownloadInto(remote_, ids.front(), file, watch);
    });
  };
  MUSTER_TRY(ids.front().size > transfer::kSmallBlobBytes
                 ? Download(ids.front(), stream)
                 : effort_.Persist(Effort::Direction::kDown,
                                   [&] { return transfer::Download(remote_, ids, take, watch); }));
  cache_.Trim();
  return {};
}

// The copy is held until it has been placed, so no cache is too small.
Result<> Placer::Download(const BlobId& id, const std::function<Result<>(const Fd&)>& fill) {
  MUSTER_ASSIGN(const CopyPtr copy, Store(id, wanted_.at(id).back().node->is_executable(), fill));
  if (lends_) unused_loan_ = copy;
  MUSTER_ASSIGN(const bool is_placed, FromCache(id));
  if (is_placed) return {};
  return Fail(Code::kInternal, "the cache lost the blob {} as soon as it was written",
              id.ToString());
}

// One that is made to be lent is this task's from the start.
Result<Placer::CopyPtr> Placer::Store(const BlobId& id, bool is_executable,
                                      const std::function<Result<>(const Fd&)>& fill) {
  CopyPtr copy = cache_.Draft(id, is_executable);
  MUSTER_ASSIGN(Fd file, CreateFile(copy->folder, copy->name(), ReadOnly(is_executable)));
  MUSTER_TRY(fill(file));
  // Another account must be able to read it, whatever the umask.
  if (!lends_ && ::fchmod(file.get(), ReadOnly(is_executable)) != 0)
    return FailToMake(copy->name());
  file = Fd();  // Once it is in the cache another task may run it, which fails while it is open.
  copy->is_sound = true;
  const bool is_lent = lends_ && !IsWritten(id);
  cache_.Add(copy, is_lent ? FileCache::As::kLent : FileCache::As::kFree);
  if (is_lent) directory_.Hold(copy);
  return copy;
}

Result<Fd> Placer::Create(const Name& name) {
  MUSTER_TRY(effort_.Step());
  const std::string path = tree_.PathOf(name.folder, name.node->name());
  MUSTER_ASSIGN(Fd file, CreateFile(directory_.fd(), path, ModeOf(name.node->is_executable())));
  MUSTER_TRY(directory_.Give(path));
  return file;
}

Result<> Placer::Write(const std::string& bytes, Names& names) {
  for (; !names.empty(); names.pop_back()) {
    MUSTER_ASSIGN(const Fd file, Create(names.back()));
    MUSTER_TRY(WriteAt(file, 0, bytes));
  }
  return {};
}

Result<bool> Placer::WriteSmall(const BlobId& id, Names& names) {
  while (const CopyPtr copy = cache_.Find(id, false)) {
    MUSTER_ASSIGN(const Fd file, OpenCopy(*copy));
    const Result<std::string> bytes = ReadAt(file, 0, id.size);
    if (bytes && BlobId::Of(*bytes) == id) {
      MUSTER_TRY(Write(*bytes, names));
      return true;
    }
    cache_.Drop(copy);
  }
  return false;
}

// Hashes a copy that is not known to be sound, and drops it if it is not.
Result<bool> Placer::Check(const CopyPtr& copy) {
  if (copy->is_sound) return true;
  MUSTER_ASSIGN(const Fd file, OpenCopy(*copy));
  MUSTER_ASSIGN(const bool matches, Matches(file, copy->id, Fd(), effort_));
  if (matches && ::fchmod(file.get(), ReadOnly(copy->is_executable)) == 0) {
    copy->is_sound = true;
    return true;
  }
  cache_.Drop(copy);
  return false;
}

Result<bool> Placer::CopyNext(const BlobId& id, Names& names) {
  while (const CopyPtr copy = cache_.Find(id, false)) {
    MUSTER_ASSIGN(const bool is_sound, Check(copy));
    if (is_sound) return CopyOut(copy, names);
  }
  return false;
}

// Gives the next name a file of its own, unless the copy is gone.
Result<bool> Placer::CopyOut(const CopyPtr& copy, Names& names) {
  MUSTER_ASSIGN(const Fd from, OpenCopy(*copy));
  if (!from) {
    cache_.Drop(copy);
    return true;
  }
  MUSTER_ASSIGN(const Fd to, Create(names.back()));
  MUSTER_TRY(CopyBytes(from, copy->id.size, to, effort_));
  names.pop_back();
  return true;
}

// Gives one copy as many of the names as it can take. Files that may be written take one each.
Result<bool> Placer::LinkNext(const BlobId& id, Names& names) {
  const bool is_executable = names.back().node->is_executable();
  const bool is_fresh = std::exchange(is_at_limit_, false);
  CopyPtr copy;
  if (!is_fresh) {
    MUSTER_ASSIGN(copy, lends_ ? Borrow(id) : Share(id, is_executable));
  }
  if (!copy) {
    MUSTER_ASSIGN(copy, Duplicate(id, is_executable));
  }
  if (!copy) return false;
  const std::string source = copy->name();
  if (lends_ && ::fchmodat(copy->folder.get(), source.c_str(), ModeOf(is_executable), 0) != 0)
    return FailToMake(source);
  for (bool is_first = true;
       !names.empty() && names.back().node->is_executable() == is_executable &&
       (is_first || !is_writable_);
       is_first = false) {
    MUSTER_TRY(effort_.Step());
    const std::string path = tree_.PathOf(names.back().folder, names.back().node->name());
    if (::linkat(copy->folder.get(), source.c_str(), directory_.fd().get(), path.c_str(), 0) == 0) {
      names.pop_back();
      continue;
    }
    const int number = errno;
    // Some file systems have no links at all.
    if (number == EPERM || number == EOPNOTSUPP || number == EXDEV ||
        (number == EMLINK && is_fresh && is_first))
      return CopyOut(copy, names);
    is_at_limit_ = number == EMLINK;
    if (is_at_limit_) return true;
    if (number != ENOENT || Seal::Of(copy->folder, source).links > 0) return FailToMake(path);
    cache_.Drop(copy);  // Something cleans this directory.
    return true;
  }
  return true;
}

Result<Placer::CopyPtr> Placer::Share(const BlobId& id, bool is_executable) {
  while (CopyPtr copy = cache_.Find(id, is_executable)) {
    if (copy->is_executable != is_executable) break;
    MUSTER_ASSIGN(const bool is_sound, Check(copy));
    if (is_sound) return copy;
  }
  return nullptr;
}

Result<Placer::CopyPtr> Placer::Borrow(const BlobId& id) {
  if (unused_loan_) return std::exchange(unused_loan_, nullptr);
  while (CopyPtr copy = cache_.Borrow(id)) {
    const Seal seal = Seal::Of(copy->folder, copy->name());
    if (seal != copy->seal) copy->is_sound = false;
    const Result<bool> is_sound = seal.links == 1 ? Check(copy) : false;
    if (!is_sound) {
      cache_.GiveBack(copy);
      return std::unexpected(is_sound.error());
    }
    if (*is_sound) {
      directory_.Hold(copy);
      return copy;
    }
    cache_.Drop(copy);
  }
  return nullptr;
}

// Its source may be on loan, and changing, so what is read is hashed.
Result<Placer::CopyPtr> Placer::Duplicate(const BlobId& id, bool is_executable) {
  while (const CopyPtr source = cache_.Find(id, is_executable)) {
    MUSTER_ASSIGN(const Fd from, OpenCopy(*source));
    Result<CopyPtr> copy = Store(id, is_executable, [&](const Fd& to) -> Result<> {
      MUSTER_ASSIGN(const bool matches, Matches(from, id, to, effort_));
      if (matches) return {};
      return Fail(Code::kDamaged, "a cached file has changed");
    });
    cache_.Trim();
    if (copy || copy.error().code != Code::kDamaged) return copy;
    cache_.Drop(source);
  }
  return nullptr;
}

}  // namespace muster::staging
