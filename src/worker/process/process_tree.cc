#include "worker/process/process_tree.h"

#include <dirent.h>

#include <csignal>
#include <memory>
#include <optional>
#include <set>
#include <sstream>

#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

struct Entry {
  pid_t pid = 0;
  std::uint64_t inode = 0;
};

std::vector<Entry> ListProc() {
  std::vector<Entry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(::opendir("/proc"), ::closedir);
  if (!directory) return entries;
  while (const dirent* entry = ::readdir(directory.get())) {
    const auto pid = static_cast<pid_t>(NumberAfter(entry->d_name, ""));
    if (pid > 0) entries.push_back({.pid = pid, .inode = entry->d_ino});
  }
  return entries;
}

std::optional<Process> ReadProcess(pid_t pid) {
  // "PID (NAME) STATE PARENT GROUP SESSION ...", where NAME may hold anything.
  const std::string stat = ReadKernelFile(fmt::format("/proc/{}/stat", pid));
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  Process process{.pid = pid};
  char state = 0;
  fields >> state >> process.parent >> process.group >> process.session;
  // A process that is being released shows -1 for its group.
  if (!fields || process.group < 0) return std::nullopt;
  process.zombie = state == 'Z';
  return process;
}

}  // namespace

std::vector<Process> ProcessTree::List() {
  struct Newcomer {
    Process process;
    std::uint64_t inode = 0;
  };
  std::vector<Process> members;
  std::vector<Newcomer> newcomers;
  const std::unordered_map<pid_t, Verdict> earlier = std::exchange(verdicts_, {});
  for (const auto& [pid, inode] : ListProc()) {
    if (pid == guardian_) continue;
    const auto verdict = earlier.find(pid);
    if (verdict != earlier.end() && verdict->second.inode == inode) {
      verdicts_.insert(*verdict);
      if (!verdict->second.member) continue;
      if (const auto process = ReadProcess(pid)) members.push_back(*process);
    } else if (const auto process = ReadProcess(pid)) {
      newcomers.push_back({.process = *process, .inode = inode});
    }
  }

  const auto judge = [&](const Newcomer& newcomer) {
    const Process& process = newcomer.process;
    bool member = process.parent == guardian_ || process.session == guardian_;
    if (!member && process.parent != 0) {
      const auto parent = verdicts_.find(process.parent);
      if (parent == verdicts_.end()) return false;
      member = parent->second.member;
    }
    verdicts_[process.pid] = {.inode = newcomer.inode, .member = member};
    if (member) members.push_back(process);
    return true;
  };
  // Once pids wrap, children are listed before their parents. One whose parent has just gone is
  // left for the next call.
  while (std::erase_if(newcomers, judge) > 0) {
  }
  return members;
}

void ProcessTree::Signal(const std::vector<Process>& members, int signal) const {
  std::set<pid_t> targets;
  for (const Process& member : members) {
    const bool group_is_the_commands = member.group > 1 && member.group != guardian_;
    targets.insert(group_is_the_commands ? -member.group : member.pid);
  }
  for (const pid_t target : targets) ::kill(target, signal);
}

}  // namespace muster::process
