#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "base/result.h"
#include "providers/local/plan.h"

namespace muster::providers {

// One run of a command under a minder, whether this server started it or an earlier one did.
// Nothing here waits for it, and destroying this leaves it alone.
class Run {
 public:
  enum class State : std::uint8_t {
    kUnbegun,
    kRunning,
    kSucceeded,
    kFailed,
    kRefused,  // It was to be started, but certainly never ran.
    kLost,     // It may have run, but its minder was killed or its machine went down.
  };

  // Its files are `stem` with various extensions.
  explicit Run(std::filesystem::path stem) : files_{std::move(stem)} { Refresh(); }

  [[nodiscard]] State state() const { return state_; }
  void Refresh();

  // Only while it is kUnbegun. A plan that could not be made is one more reason for kRefused.
  void Start(Result<Plan> plan);
  // It gets a moment to exit by itself, then SIGTERM, then SIGKILL. Asking again changes nothing.
  void AskToEnd() const;
  // Makes a run that is over kUnbegun.
  void Forget();

  // Once it is over: "exited with code 1: <its last line>", without the secret.
  [[nodiscard]] std::string Ending(const std::string& secret) const;

 private:
  void Conclude(State state, std::string ending);

  RunFiles files_;
  State state_ = State::kRunning;  // Until the files show otherwise.
  bool has_spawned_ = false;
  std::string ending_;
};

}  // namespace muster::providers
