#pragma once

#include <sys/types.h>

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace muster::process {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  bool zombie = false;
};

// The processes below a guardian, as /proc shows them. The guardian adopts every orphan, so while
// it lives this is all that its command started. After its death, it is those still in its
// session, and their descendants.
class ProcessTree {
 public:
  explicit ProcessTree(pid_t guardian) : guardian_(guardian) {}

  // May miss a process that is born meanwhile.
  std::vector<Process> List();
  // Signals whole process groups, which a fork in progress cannot escape. No group spans two
  // sessions, so none has a member outside the tree.
  void Signal(const std::vector<Process>& members, int signal) const;

 private:
  struct Verdict {
    std::uint64_t inode = 0;  // Of /proc/PID, which tells a reused pid from the one judged.
    bool member = false;
  };

  pid_t guardian_;
  // A process never enters or leaves the tree, so a stranger need be read only once.
  std::unordered_map<pid_t, Verdict> verdicts_;
};

}  // namespace muster::process
