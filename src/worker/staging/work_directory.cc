#include "worker/staging/work_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "base/random.h"
#include "client/text.h"
#include "worker/staging/folders.h"

namespace muster::staging {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kPassable = 0711;
constexpr mode_t kPrivate = 0700;

// kConflict if the name is taken by anything that another account made, or could have changed.
Result<Fd> OwnFolder(const Fd& parent, const fs::path& path, mode_t mode) {
  const std::string name = path.filename();
  const bool is_new = ::mkdirat(parent.get(), name.c_str(), mode) == 0;
  if (!is_new && errno != EEXIST) return FailErrno("create " + path.string());
  Fd folder = OpenFolder(parent.get(), name);
  if (!folder && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
    return FailErrno("open " + path.string());
  struct stat status{};
  if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    // Looking for another name would never end on a file system that keeps no owners.
    return Fail(is_new ? Code::kPermissionDenied : Code::kConflict,
                "{} is not a directory of this account's alone", path.string());
  }
  if (::fchmod(folder.get(), mode) != 0) return FailErrno("set the mode of " + path.string());
  return folder;
}

Result<Fd> OpenBase(fs::path& base) {
  if (base.empty()) {
    const char* given = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
    base = given != nullptr && *given != '\0' ? given : "/var/tmp";
  }
  std::error_code error;
  fs::create_directories(base, error);
  if (!error) {
    if (fs::path real = fs::canonical(base, error); !error) base = std::move(real);
  }
  if (!error) return OpenFile(base, O_PATH | O_DIRECTORY);
  return Fail(Code::kInternal, "cannot create {}: {}", base.string(), error.message());
}

// What the workers of this account share. It adds its name to `path`.
Result<Fd> OpenShared(const Fd& base, fs::path& path) {
  const std::string usual = fmt::format("muster-work-{}", ::geteuid());
  path /= usual;
  for (unsigned turn = 1;; ++turn) {
    Result<Fd> shared = OwnFolder(base, path, kPassable);
    if (shared || shared.error().code != Code::kConflict) return shared;
    path.replace_filename(fmt::format("{}-{}", usual, turn));
  }
}

// A fleet that has shrunk may not use its higher numbers again for long.
void AdoptLitter(const Fd& shared, const WorkDirectory& own) {
  for (const std::string& name : ListFolder(shared).value_or(std::vector<std::string>())) {
    if (!ToNumber<unsigned>(name)) continue;
    const Fd other = OpenFolder(shared.get(), name);
    if (!other || ::flock(other.get(), LOCK_EX | LOCK_NB) != 0) continue;
    ::renameat(other.get(), "tasks", own.tasks.get(),
               fmt::format("left-{:016x}", RandomNumber()).c_str());
  }
}

Result<WorkDirectory> OpenSlot(fs::path path) {
  MUSTER_ASSIGN(const Fd base, OpenBase(path));
  MUSTER_ASSIGN(const Fd shared, OpenShared(base, path));
  // Or a worker that looks for litter could keep another from the number that it had before.
  if (TEMP_FAILURE_RETRY(::flock(shared.get(), LOCK_EX)) != 0)
    return FailErrno("lock " + path.string());
  for (unsigned number = 0;; ++number) {
    WorkDirectory slot{.path = path / std::to_string(number)};
    MUSTER_ASSIGN(slot.lock, OwnFolder(shared, slot.path, kPassable));
    if (::flock(slot.lock.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) continue;
      return FailErrno("lock " + slot.path.string());
    }
    MUSTER_ASSIGN(slot.cache, OwnFolder(slot.lock, slot.path / "cache", kPrivate));
    MUSTER_ASSIGN(slot.tasks, OwnFolder(slot.lock, slot.path / "tasks", kPassable));
    AdoptLitter(shared, slot);
    return slot;
  }
}

}  // namespace

Result<WorkDirectory> WorkDirectory::Open(fs::path base) {
  Result<WorkDirectory> opened = OpenSlot(std::move(base));
  if (opened) return opened;
  return Fail(Code::kInternal, "{}; give the worker a --work-dir that it can use",
              opened.error().message);
}

bool WorkDirectory::IsGone() const {
  const auto is_at = [](const Fd& folder, const fs::path& place) {
    struct stat named{};
    struct stat held{};
    return ::stat(place.c_str(), &named) == 0 && ::fstat(folder.get(), &held) == 0 &&
           named.st_ino == held.st_ino;
  };
  return !is_at(cache, path / "cache") || !is_at(tasks, path / "tasks");
}

}  // namespace muster::staging
