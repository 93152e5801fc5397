#include "worker/staging/seal.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <chrono>
#include <thread>

namespace muster::staging {
namespace {

// The kernel's coarse clock ticks every 10 ms at the slowest.
constexpr int kMostLooks = 15;
constexpr std::chrono::milliseconds kBetweenTicks(1);

std::int64_t Nanoseconds(const timespec& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

Seal Seal::Of(const Fd& folder, const std::string& name) {
  struct stat status{};
  if (::fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return {};
  return {.inode = status.st_ino,
          .size = status.st_size,
          .mode = status.st_mode,
          .links = status.st_nlink,
          .changed_ns = Nanoseconds(status.st_ctim)};
}

bool StampsEveryWrite(const Fd& folder) {
  struct statfs system{};
  if (::fstatfs(folder.get(), &system) != 0) return false;
  const auto type = static_cast<std::uint32_t>(system.f_type);
  return type == EXT4_SUPER_MAGIC || type == XFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
}

bool AwaitLaterStamps(const Fd& folder, std::int64_t changed_ns) {
  for (int look = 0; look < kMostLooks; ++look) {
    struct stat status{};
    if (::futimens(folder.get(), nullptr) != 0 || ::fstat(folder.get(), &status) != 0) return false;
    if (Nanoseconds(status.st_ctim) > changed_ns) return true;
    // A kernel with fine stamps gives one only to a file that has just been looked at.
    if (look > 0) std::this_thread::sleep_for(kBetweenTicks);
  }
  return false;
}

}  // namespace muster::staging
