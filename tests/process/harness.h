#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <filesystem>
#include <future>
#include <mutex>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "worker/process/runner.h"

namespace muster::process {

using Cause = Exit::Cause;

// A grace period or limit that no test outlasts.
constexpr Duration kForever = std::chrono::hours(1);

Launch Command(std::vector<std::string> argv);
Launch Shell(const std::string& script);

std::unique_ptr<Runner> NewRunner(const Runner::Options& options = {});

// Polls, for conditions on other processes. False if it does not come true within a minute.
bool Eventually(const std::function<bool()>& condition);
// A zombie is not running.
bool IsRunning(pid_t pid);
// The number of guardians that this process has.
int CountGuardians();
// The cgroups that the worker with this pid has.
std::vector<std::filesystem::path> CgroupsOf(pid_t worker);

// A call of Run on a thread of its own.
class Task {
 public:
  Task(Runner& runner, Launch launch);
  ~Task() { Kill(); }

  void Stop() { stop_.request_stop(); }
  void Kill() { kill_.request_stop(); }
  const Exit& Wait() { return exit_.get(); }

  // These wait for the command to end.
  const std::string& Stdout();
  const std::string& Stderr();

  // These wait only for the output that they need.
  std::string NextLine();
  pid_t NextPid() { return std::stoi(NextLine()); }

 private:
  std::stop_source stop_;
  std::stop_source kill_;
  std::mutex mutex_;
  std::condition_variable printed_;
  std::string stdout_;
  std::string stderr_;
  std::size_t next_line_ = 0;
  std::shared_future<Exit> exit_;  // Last, so that its thread ends first.
};

class ScratchDirectory {
 public:
  ScratchDirectory();
  ~ScratchDirectory() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  void Write(const std::string& name, std::string_view contents, mode_t mode) const;

 private:
  std::filesystem::path path_;
};

// Runs each test without cgroups and, where this machine allows, with them.
class EitherWay : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override;

  [[nodiscard]] static Runner::Options options() { return {.use_cgroups = GetParam()}; }
  Runner& runner();
  Task Start(Launch launch) { return {runner(), std::move(launch)}; }

 private:
  std::unique_ptr<Runner> runner_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type's name.
#define MUSTER_TEST_EITHER_WAY(Suite)                                            \
  using Suite = EitherWay;                                                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Bool(), [](const auto& setting) { \
    return setting.param ? "WithCgroups" : "WithoutCgroups";                     \
  })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace muster::process
