#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "base/file.h"
#include "base/result.h"
#include "worker/process/protocol.h"

namespace muster::process {

// The worker's handle on one guardian process. For one thread at a time.
class Guardian {
 public:
  // Its cgroup, if any, goes below `cgroup_parent`.
  static Result<std::unique_ptr<Guardian>> Start(
      const std::optional<std::filesystem::path>& cgroup_parent);

  Guardian(pid_t pid, Fd socket, std::filesystem::path cgroup);
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  // Waits until the guardian, its command and its cgroup are gone.
  ~Guardian() { Dismiss(); }

  [[nodiscard]] const Greeting& greeting() const { return greeting_; }
  [[nodiscard]] bool alive() const { return static_cast<bool>(socket_); }

  // An error means that the command did not start, for a reason that is not its own and may pass.
  Result<Exit> Run(const Launch& launch, const Controls& controls);

 private:
  void Dismiss();

  pid_t pid_;
  Fd socket_;
  std::filesystem::path cgroup_;
  Greeting greeting_;
};

}  // namespace muster::process
