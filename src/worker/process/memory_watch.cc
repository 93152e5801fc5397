#include "worker/process/memory_watch.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <map>

#include "base/clock.h"
#include "base/limits.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestPause = 10ms;
constexpr Duration kLongestPause = 250ms;
// About 4 GB/s, which is as fast as one thread touches new pages.
constexpr std::int64_t kFastestGrowthPerMicrosecond = 4000;
// The pause is also at least this many times what the sample cost.
constexpr int kRestPerWork = 10;

Duration CpuTime() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1000);
}

std::int64_t Bytes(std::string_view text, std::string_view label) {
  return NumberAfter(text, label) * static_cast<std::int64_t>(kKiB);
}

// Cheap, but counts a page in full for every process that shares it.
std::int64_t Resident(pid_t pid) {
  const std::string status = ReadKernelFile(fmt::format("/proc/{}/status", pid));
  return Bytes(status, "RssAnon:") + Bytes(status, "RssShmem:");
}

// Divides each page among those that share it, which takes a walk of the page tables.
std::int64_t Share(pid_t pid) {
  const std::string totals = ReadKernelFile(fmt::format("/proc/{}/smaps_rollup", pid));
  if (!totals.contains("Pss_Anon:")) return Resident(pid);  // Hidden, as for a setuid program.
  return Bytes(totals, "Pss_Anon:") + Bytes(totals, "Pss_Shmem:");
}

// Between vfork and exec, a child shows all of its parent's memory as its own.
bool BorrowsParentsMemory(const Process& process) {
  return ::syscall(SYS_kcmp, process.pid, process.parent, KCMP_VM, 0, 0) == 0;
}

// When a process exits, its share passes to others, which may be read later. Taking the lesser of
// two readings keeps those pages from counting twice.
std::int64_t CountEachPageOnce(const std::vector<Process>& members) {
  std::map<pid_t, std::int64_t> first;
  for (const Process& member : members) {
    if (!BorrowsParentsMemory(member)) first[member.pid] = Share(member.pid);
  }
  std::int64_t total = 0;
  for (const auto& [pid, share] : first) total += std::min(share, Share(pid));
  return total;
}

}  // namespace

MemoryWatch::MemoryWatch(std::int64_t limit, MonoTime started)
    : limit_(limit), next_sample_(started + kShortestPause) {}

void MemoryWatch::Sample(ProcessTree& tree) {
  const Duration cpu_before = CpuTime();
  const std::vector<Process> members = tree.List();
  std::int64_t bound = 0;
  for (const Process& member : members) bound += Resident(member.pid);

  if (members.size() == 1) {
    peak_ = std::max(peak_, bound);
  } else if (bound > std::min(limit_, bound_at_last_count_ + bound_at_last_count_ / 8)) {
    peak_ = std::max(peak_, CountEachPageOnce(members));
    bound_at_last_count_ = bound;
  }

  const Duration time_to_reach_limit((limit_ - bound) / kFastestGrowthPerMicrosecond);
  next_sample_ =
      MonoNow() + std::max(std::clamp(time_to_reach_limit, kShortestPause, kLongestPause),
                           (CpuTime() - cpu_before) * kRestPerWork);
}

}  // namespace muster::process
