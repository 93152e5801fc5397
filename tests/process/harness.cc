#include "process/harness.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "base/clock.h"
#include "worker/process/cgroup.h"
#include "worker/process/kernel_files.h"
#include "worker/process/protocol.h"

namespace muster::process {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr Duration kPatience = 1min;

Launch Command(std::vector<std::string> argv) {
  return {.argv = std::move(argv), .env = {"PATH=/usr/bin:/bin"}, .grace = kForever};
}

Launch Shell(const std::string& script) { return Command({"sh", "-c", script}); }

std::unique_ptr<Runner> NewRunner(const Runner::Options& options) {
  return Runner::Create(options).value();
}

bool Eventually(const std::function<bool()>& condition) {
  for (const MonoTime give_up = MonoNow() + kPatience; MonoNow() < give_up;) {
    if (condition()) return true;
    std::this_thread::sleep_for(2ms);
  }
  return false;
}

bool IsRunning(pid_t pid) {
  const std::string status = ReadKernelFile(fmt::format("/proc/{}/status", pid));
  return !status.empty() && !status.contains("State:\tZ") && !status.contains("State:\tX");
}

int CountGuardians() {
  int count = 0;
  for (const auto& entry : fs::directory_iterator("/proc")) {
    const fs::path& process = entry.path();
    if (NumberAfter(ReadKernelFile(process / "status"), "PPid:") == ::getpid() &&
        ReadKernelFile(process / "cmdline").starts_with(kGuardianName)) {
      ++count;
    }
  }
  return count;
}

namespace {

std::vector<fs::path> AllCgroups() {
  const std::optional<fs::path>& parent = DelegatedCgroup();
  if (!parent) return {};
  return {fs::directory_iterator(*parent), fs::directory_iterator()};
}

// A worker that is killed together with its guardians leaves their groups, and pids are used again.
class Leftovers : public testing::Environment {
 public:
  void SetUp() override { groups = AllCgroups(); }
  static inline std::vector<fs::path> groups;
};
[[maybe_unused]] const auto* const kLeftovers = testing::AddGlobalTestEnvironment(new Leftovers);

}  // namespace

std::vector<fs::path> CgroupsOf(pid_t worker) {
  std::vector<fs::path> groups = AllCgroups();
  std::erase_if(groups, [&](const fs::path& group) {
    return !group.filename().string().starts_with(fmt::format("muster-{}-", worker)) ||
           std::ranges::count(Leftovers::groups, group) > 0;
  });
  return groups;
}

Task::Task(Runner& runner, Launch launch) {
  Controls controls{.stop = stop_.get_token(), .kill = kill_.get_token()};
  controls.on_output = [this](Stream stream, std::string_view bytes) {
    const std::scoped_lock lock(mutex_);
    (stream == Stream::kStdout ? stdout_ : stderr_) += bytes;
    printed_.notify_all();
  };
  exit_ = std::async(std::launch::async, &Runner::Run, &runner, std::move(launch), controls);
}

const std::string& Task::Stdout() {
  Wait();
  return stdout_;
}

const std::string& Task::Stderr() {
  Wait();
  return stderr_;
}

std::string Task::NextLine() {
  std::unique_lock lock(mutex_);
  const auto line_end = [&] { return stdout_.find('\n', next_line_); };
  if (!printed_.wait_for(lock, kPatience, [&] { return line_end() != std::string::npos; })) {
    throw std::runtime_error("the command printed no further line; its stderr: " + stderr_);
  }
  std::string line = stdout_.substr(next_line_, line_end() - next_line_);
  next_line_ += line.size() + 1;
  return line;
}

ScratchDirectory::ScratchDirectory() {
  std::string name = fs::temp_directory_path() / "muster-test-XXXXXX";
  MUSTER_CHECK(::mkdtemp(name.data()) != nullptr);
  path_ = fs::canonical(name);
}

void ScratchDirectory::Write(const std::string& name, std::string_view contents,
                             mode_t mode) const {
  MUSTER_CHECK(ReplaceFile(path_ / name, contents));
  fs::permissions(path_ / name, static_cast<fs::perms>(mode));
}

void EitherWay::SetUp() {
  if (GetParam() && !DelegatedCgroup()) GTEST_SKIP() << "no cgroup v2 is delegated to this process";
}

Runner& EitherWay::runner() {
  if (!runner_) runner_ = NewRunner(options());
  return *runner_;
}

}  // namespace muster::process
