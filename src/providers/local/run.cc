#include "providers/local/run.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/file.h"
#include "providers/local/log_file.h"
#include "providers/local/spawn_minder.h"
#include "worker/process/exit.h"

namespace muster::providers {
namespace {

// Any other error, such as a lack of descriptors, proves nothing.
bool HasNoReader(const std::filesystem::path& fifo) {
  const Fd probe(::open(fifo.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  return !probe && (errno == ENXIO || errno == ENOENT || errno == ENOTDIR);
}

bool IsMissing(const std::filesystem::path& path) {
  std::error_code error;
  return !std::filesystem::exists(path, error) && !error;
}

Result<> Launch(Result<Plan> plan, const RunFiles& files) {
  MUSTER_TRY(plan);
  if (const auto malformed = process::ExitIfMalformed(plan->launch)) {
    return Fail(Code::kInvalid, malformed->message);
  }
  return SpawnMinder({.plan = *std::move(plan), .files = files});
}

}  // namespace

void Run::Refresh() {
  if (state_ != State::kRunning || !HasNoReader(files_.Lifeline())) return;
  if (const Result<std::string> outcome = ReadFile(files_.Outcome())) {
    if (outcome->empty()) return Conclude(State::kLost, "is gone");
    return Conclude(*outcome == kSuccess ? State::kSucceeded : State::kFailed, *outcome);
  }
  if (!IsMissing(files_.Outcome())) return;
  if (!has_spawned_) return Conclude(State::kUnbegun, "is gone");
  Conclude(State::kRefused, "failed to run: cannot create " + files_.Outcome().string());
}

void Run::Start(Result<Plan> plan) {
  MUSTER_CHECK(state_ == State::kUnbegun);
  if (const Result<> launched = Launch(std::move(plan), files_); !launched) {
    Conclude(State::kRefused, "failed to run: " + launched.error().message);
    return;
  }
  state_ = State::kRunning;
  has_spawned_ = true;
}

void Run::AskToEnd() const {
  // As a reader too, since a minder that ended just now would otherwise mean SIGPIPE.
  if (const Result<Fd> lifeline = OpenFile(files_.Lifeline(), O_RDWR | O_NONBLOCK)) {
    std::ignore = ::write(lifeline->get(), "\n", 1);
  }
}

void Run::Forget() {
  ::unlink(files_.Outcome().c_str());
  state_ = State::kUnbegun;
}

std::string Run::Ending(const std::string& secret) const {
  const std::string line = LastLine(files_.Log(), secret);
  return line.empty() ? ending_ : fmt::format("{}: {}", ending_, line);
}

void Run::Conclude(State state, std::string ending) {
  state_ = state;
  ending_ = std::move(ending);
}

}  // namespace muster::providers
