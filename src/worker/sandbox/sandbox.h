#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "worker/launch.h"
#include "worker/process/runner.h"
#include "worker/sandbox/view.h"

namespace muster::worker {

// Puts commands in sandboxes that bubblewrap builds. docs/sandbox.md says what they isolate.
class Sandbox {
 public:
  struct Options {
    std::vector<std::filesystem::path> mounts;  // To read, besides the system's directories.
    std::vector<std::filesystem::path> hidden;  // Even within a mount. They need not exist.
    // Exists, and is this worker's alone. It is hidden too, and gains a file "sandbox-init".
    std::filesystem::path work_directory;
    std::optional<process::Identity> identity;  // Of --run-as.
  };

  // What one task gets.
  struct Room {
    // Its writable directory on the host, which identity() owns. With none, it gets one in memory.
    std::filesystem::path directory;
    // The launch's cwd is `directory` or lies below it. Otherwise the directory must be empty.
    bool staged = false;
    bool network = false;
    bool gpus = false;
  };

  // Runs a first command, so that a machine on which sandboxes cannot work is found out here.
  static Result<Sandbox> Create(const Options& options, process::Runner& runner);

  // Whom commands run as, if not the worker. Root's never run as root.
  [[nodiscard]] const std::optional<process::Identity>& identity() const { return identity_; }

  // Points the variables that commands inherit at the sandbox's own home and /tmp.
  void Adjust(Environment& inherited) const;

  // Takes a launch that is ready to run on the host, and sets its identity too. Thread-safe.
  void Wrap(process::Launch& launch, const Room& room) const;

 private:
  Sandbox(std::vector<std::string> common, View view, std::optional<process::Identity> identity);

  std::vector<std::string> common_;  // How every sandbox's command line starts.
  View view_;
  std::optional<process::Identity> identity_;
};

}  // namespace muster::worker
