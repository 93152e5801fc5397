#include "worker/process/cgroup.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <sstream>
#include <string>
#include <thread>

#include "base/clock.h"
#include "base/random.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kLongestDeath = 5s;
constexpr std::string_view kPrefix = "muster-";

bool Write(const fs::path& path, std::string_view value) {
  const Result<Fd> file = OpenFile(path, O_WRONLY);
  return file && ::write(file->get(), value.data(), value.size()) >= 0;
}

bool ListsMemory(const fs::path& controllers) {
  std::istringstream names(ReadKernelFile(controllers));
  for (std::string name; names >> name;) {
    if (name == "memory") return true;
  }
  return false;
}

std::optional<fs::path> OwnCgroup() {
  fs::path own;
  std::istringstream groups(ReadKernelFile("/proc/self/cgroup"));
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::")) own = line.substr(3);
  }
  std::istringstream mounts(ReadKernelFile("/proc/self/mountinfo"));
  for (std::string line; std::getline(mounts, line);) {
    if (!line.contains(" - cgroup2 ")) continue;
    std::string skipped;
    std::string root;
    std::string mount_point;
    std::istringstream(line) >> skipped >> skipped >> skipped >> root >> mount_point;
    const fs::path below_root = own.lexically_relative(root);
    if (below_root.empty() || *below_root.begin() == "..") continue;
    return (mount_point / below_root).lexically_normal();
  }
  return std::nullopt;
}

// A group that hands a controller down may hold no process, so the worker steps into a leaf.
void HandDownMemoryController(const fs::path& group) {
  if (ListsMemory(group / "cgroup.subtree_control")) return;
  if (!ListsMemory(group / "cgroup.controllers")) return;
  if (ReadKernelFile(group / "cgroup.procs") != fmt::format("{}\n", ::getpid())) return;

  const fs::path leaf = group / "worker";
  ::mkdir(leaf.c_str(), 0755);
  if (Write(leaf / "cgroup.procs", "0") && Write(group / "cgroup.subtree_control", "+memory")) {
    return;
  }
  Write(group / "cgroup.procs", "0");
  ::rmdir(leaf.c_str());
}

// With any groups that a command made inside it. False while one of them holds a process.
bool Remove(const fs::path& group) {
  if (::rmdir(group.c_str()) == 0 || errno != EBUSY) return true;
  std::error_code error;
  for (fs::directory_iterator entry(group, error), end; entry != end; entry.increment(error)) {
    if (entry->is_directory(error)) Remove(entry->path());
  }
  return ::rmdir(group.c_str()) == 0;
}

}  // namespace

const std::optional<fs::path>& DelegatedCgroup() {
  static const auto kDelegated = []() -> std::optional<fs::path> {
    std::optional<fs::path> group = OwnCgroup();
    if (!group || ::access((*group / "cgroup.procs").c_str(), W_OK) != 0) return std::nullopt;
    HandDownMemoryController(*group);
    return group;
  }();
  return kDelegated;
}

fs::path NewCgroupPath(const fs::path& parent) {
  return parent / fmt::format("{}{}-{:016x}", kPrefix, ::getpid(), RandomNumber());
}

void SweepCgroups(const fs::path& parent) {
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const auto owner = static_cast<pid_t>(NumberAfter(name, kPrefix));
    if (owner <= 0 || name.size() - name.rfind('-') != 17) continue;
    if (::kill(owner, 0) == 0 || errno != ESRCH) continue;
    // A worker in another PID namespace only seems dead. Its guardian holds this lock.
    const Result<Fd> group = OpenFile(entry->path(), O_RDONLY | O_DIRECTORY);
    if (group && ::flock(group->get(), LOCK_EX | LOCK_NB) == 0) ::rmdir(entry->path().c_str());
  }
}

void DestroyCgroup(const fs::path& path) {
  const MonoTime give_up = MonoNow() + kLongestDeath;
  while (!Remove(path) && MonoNow() < give_up) {
    Write(path / "cgroup.kill", "1");
    std::this_thread::sleep_for(1ms);
  }
}

Cgroup::Cgroup(fs::path path) : path_(std::move(path)) { Create(); }

void Cgroup::Create() {
  if (path_.empty() || ::mkdir(path_.c_str(), 0755) != 0) return;
  directory_ = Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) ::rmdir(path_.c_str());
  ::flock(directory_.get(), LOCK_SH | LOCK_NB);  // For SweepCgroups.
  can_limit_memory_ = ::access((path_ / "memory.oom.group").c_str(), W_OK) == 0;
}

void Cgroup::Abandon() {
  if (directory_) DestroyCgroup(path_);
  directory_ = Fd();
  can_limit_memory_ = false;
  spent_ = false;
}

bool Cgroup::Prepare(std::int64_t memory_limit) {
  const bool limited = memory_limit > 0 && can_limit_memory_;
  // In a new group, no peak, event or cached page is left from an earlier command.
  if (spent_ || limited) {
    Abandon();
    Create();
  }
  if (!limited) return false;
  spent_ = true;
  Write(path_ / "memory.swap.max", "0");  // Absent if swap is not accounted.
  return Write(path_ / "memory.oom.group", "1") &&
         Write(path_ / "memory.max", std::to_string(memory_limit));
}

void Cgroup::Kill() {
  if (directory_ && Write(path_ / "cgroup.kill", "1")) spent_ = true;
}

bool Cgroup::RanOutOfMemory() const {
  // Alone, oom_kill also counts the victims of a shortage on the whole machine.
  const std::string events = ReadKernelFile(path_ / "memory.events");
  return NumberAfter(events, "oom ") > 0 && NumberAfter(events, "oom_kill ") > 0;
}

std::int64_t Cgroup::PeakMemory() const {
  return NumberAfter(ReadKernelFile(path_ / "memory.peak"), "");  // Absent before Linux 5.19.
}

}  // namespace muster::process
