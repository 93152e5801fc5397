#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "base/file.h"

namespace muster::process {

// The cgroup v2 directory in which this process started, if it may make groups there. Where the
// memory controller is on offer and no other process shares the group, the first call turns the
// controller on for the groups below.
const std::optional<std::filesystem::path>& DelegatedCgroup();

// A new path below `parent`, for a guardian of this process.
std::filesystem::path NewCgroupPath(const std::filesystem::path& parent);
// Removes the empty groups that were left there by workers killed along with their guardians.
void SweepCgroups(const std::filesystem::path& parent);

// Kills whatever is in the group, waits a while for it to die, and removes the group.
void DestroyCgroup(const std::filesystem::path& path);

// A cgroup that holds one command at a time.
class Cgroup {
 public:
  // Without a path, or if the group cannot be made, it is absent and every method does nothing.
  explicit Cgroup(std::filesystem::path path);
  Cgroup(const Cgroup&) = delete;
  Cgroup& operator=(const Cgroup&) = delete;
  ~Cgroup() { Abandon(); }

  // Empty if the group is absent.
  [[nodiscard]] const Fd& directory() const { return directory_; }
  void Abandon();

  [[nodiscard]] bool CanLimitMemory() const { return can_limit_memory_; }
  // Readies the empty group for a command. Returns whether the kernel enforces the limit.
  bool Prepare(std::int64_t memory_limit);
  void Kill();

  // Of a command whose limit the kernel enforced.
  [[nodiscard]] bool RanOutOfMemory() const;
  [[nodiscard]] std::int64_t PeakMemory() const;

 private:
  void Create();

  std::filesystem::path path_;
  Fd directory_;
  bool can_limit_memory_ = false;
  // A limit would outlast its command, and some kernels kill a process that is cloned into a group
  // that was once killed.
  bool spent_ = false;
};

}  // namespace muster::process
