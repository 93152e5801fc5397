#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "worker/process/identity.h"

namespace muster::process {

// Where a sandbox must hold this program, which is its first process.
constexpr const char* kSandboxInit = "/muster/init";

struct Launch {
  std::vector<std::string> argv;     // argv[0] is looked up in the PATH of `env`.
  std::vector<std::string> env;      // The whole environment, as "NAME=value".
  std::string cwd;                   // Empty for the worker's own.
  std::int64_t memory_limit = 0;     // For the whole tree; 0 for none.
  Duration time_limit{0};            // From the real start; 0 for none.
  Duration grace{0};                 // Between SIGTERM and SIGKILL.
  std::optional<Identity> identity;  // None for the worker's own. Only root can give another.
  // The path of bubblewrap, then its options, to run in a sandbox. The rest then applies within it.
  std::vector<std::string> sandbox;
};

enum class Stream : std::uint8_t { kStdout, kStderr };

// All are called, or read, on the thread that called Run.
struct Controls {
  std::function<void(Stream, std::string_view)> on_output;
  std::stop_token stop;  // End the tree, with its grace period.
  std::stop_token kill;  // End it at once.
};

struct Exit {
  enum class Cause : std::uint8_t {
    kExited,
    kSignalled,
    kTimedOut,
    kOutOfMemory,
    kStartFailed,   // With the exit code 126 or 127, as in a shell.
    kNoSandbox,     // Bubblewrap failed, and stderr has its reason.
    kStopped,       // By `stop` or `kill`, however the command then ended.
    kNeverStarted,  // `stop` or `kill` came before the worker had the means to start it.
  };
  Cause cause = Cause::kExited;
  std::optional<int> exit_code;
  int signal = 0;
  std::string message;  // For people; may quote bytes of the command that are not UTF-8.
  Duration ran{0};
  std::int64_t peak_memory = 0;
};

// Runs commands so that none of their processes outlives its task, or the worker.
class Runner {
 public:
  struct Options {
    bool use_cgroups = true;  // Where the worker's own cgroup is delegated to it.
    Duration keep_idle = std::chrono::minutes(1);  // How long a spare guardian is kept, at least.
  };

  static Result<std::unique_ptr<Runner>> Create(const Options& options);
  virtual ~Runner() = default;

  // Returns once every process of the command is gone and all output is delivered. While the
  // worker lacks processes, descriptors or memory, it waits instead of failing. Thread-safe.
  virtual Exit Run(const Launch& launch, const Controls& controls) = 0;

  // "cgroup", "watch", or empty if memory limits cannot be enforced here.
  [[nodiscard]] virtual std::string_view MemoryEnforcement() const = 0;
};

// Takes this process's limit on descriptors as high as it may go. Commands keep the old one, since
// some cannot cope with more. Call it before there is a Runner.
void RaiseOpenFileLimit();

// Guardians, and the first processes of sandboxes, are further copies of the running program. Its
// main() calls this first, and it returns only if this process is neither.
void ServeIfGuardian(int argc, char** argv);

}  // namespace muster::process
