#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "worker/process/runner.h"

// What a server and a minder agree on. The files and the order outlast an upgrade, but a plan is
// read by the executable that wrote it.
namespace muster::providers {

// A minder's argv is this name alone, its stdin is a plan, and its stdout and stderr are /dev/null.
constexpr const char* kMinderName = "muster-minder";
constexpr int kLifelineDescriptor = 3;

// The files of one run of a command.
struct RunFiles {
  std::filesystem::path stem;

  // A FIFO that is open for reading from before the minder exists until the run is over, so it
  // tells the truth where a pid might lie. Any byte written to it is an order to end the run.
  [[nodiscard]] std::filesystem::path Lifeline() const { return stem.string() + ".fifo"; }
  // It exists, durably, before the command does. It is empty until the run is over, and then
  // holds kSuccess or the words for a failure.
  [[nodiscard]] std::filesystem::path Outcome() const { return stem.string() + ".outcome"; }
  [[nodiscard]] std::filesystem::path Log() const { return stem.string() + ".log"; }
};

constexpr std::string_view kSuccess = "exited with code 0";

struct Plan {
  process::Launch launch;  // Only its argv, env, time limit and grace.
  // Whether what the command leaves running when it exits may stay.
  bool spares_leftovers = false;
};

struct Assignment {
  Plan plan;
  RunFiles files;
};

std::string Encode(const Assignment& assignment);
std::optional<Assignment> DecodeAssignment(std::string_view bytes);

}  // namespace muster::providers
