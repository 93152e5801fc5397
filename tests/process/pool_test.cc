// Keeping guardians, and coping when the machine will not give what a start needs.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <list>
#include <thread>

#include "process/harness.h"
#include "worker/process/cgroup.h"

namespace muster::process {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// Leaves this process only so many more descriptors.
class DescriptorShortage {
 public:
  explicit DescriptorShortage(std::size_t spare) {
    ::getrlimit(RLIMIT_NOFILE, &original_);
    const rlimit low{.rlim_cur = 64, .rlim_max = original_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &low);
    while (Fd next{::open("/dev/null", O_RDONLY | O_CLOEXEC)}) hoard_.push_back(std::move(next));
    hoard_.resize(hoard_.size() - spare);
  }
  ~DescriptorShortage() { ::setrlimit(RLIMIT_NOFILE, &original_); }

 private:
  rlimit original_{};
  std::vector<Fd> hoard_;
};

// For the calling thread and all that it starts.
void MakeSystemCallFail(std::uint32_t number, std::uint32_t error) {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{.len = filter.size(), .filter = filter.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

pid_t GuardianOfNextCommand(Runner& runner) {
  return std::stoi(Task(runner, Shell("echo $PPID")).Stdout());
}

TEST(Pool, ANewRunnerRemovesOnlyTheCgroupsThatNobodyHolds) {
  if (!DelegatedCgroup()) GTEST_SKIP() << "no cgroup is delegated here";
  constexpr pid_t kNoSuchPid = 1 << 23;
  const auto path = [](pid_t owner, int id) {
    return *DelegatedCgroup() / fmt::format("muster-{}-{:08x}{:08x}", owner, ::getpid(), id);
  };
  const Cgroup held(path(kNoSuchPid, 1));
  std::filesystem::create_directory(path(kNoSuchPid, 2));
  std::filesystem::create_directory(path(::getpid(), 3));

  NewRunner();
  EXPECT_TRUE(std::filesystem::exists(path(kNoSuchPid, 1)));
  EXPECT_FALSE(std::filesystem::remove(path(kNoSuchPid, 2)));
  EXPECT_TRUE(std::filesystem::remove(path(::getpid(), 3)));
}

TEST(Pool, OneGuardianIsReadyAndNothingOutlivesTheRunner) {
  auto runner = NewRunner();
  EXPECT_EQ(CountGuardians(), 1);
  runner.reset();
  EXPECT_EQ(CountGuardians(), 0);
  EXPECT_THAT(CgroupsOf(::getpid()), IsEmpty());
}

TEST(Pool, ItGrowsWithDemandAndShrinksToOne) {
  const auto runner = NewRunner({.keep_idle = 20ms});
  std::list<Task> tasks;
  while (tasks.size() < 4) tasks.emplace_back(*runner, Shell("echo; exec sleep 1000")).NextLine();
  EXPECT_EQ(CountGuardians(), 4);
  tasks.clear();
  EXPECT_TRUE(Eventually([] { return CountGuardians() == 1; }));
}

TEST(Pool, AnIdleGuardiansDeathFailsNoCommand) {
  const auto runner = NewRunner();
  for (int round = 0; round < 10; ++round) {
    ::kill(GuardianOfNextCommand(*runner), SIGKILL);
    ASSERT_EQ(Task(*runner, Command({"echo", "once"})).Stdout(), "once\n");
  }
}

TEST(Pool, CommandsTakeTurnsWhenDescriptorsAllowOnlyOneAtATime) {
  const auto runner = NewRunner();
  const DescriptorShortage shortage(/*spare=*/4);
  std::list<Task> tasks;
  while (tasks.size() < 16) tasks.emplace_back(*runner, Shell("sleep 0.01; echo done"));
  for (Task& task : tasks) EXPECT_EQ(task.Stdout(), "done\n") << task.Wait().message;
}

TEST(Pool, ACommandThatWaitsForDescriptorsCanBeStoppedOrStartLater) {
  const auto runner = NewRunner();
  const pid_t guardian = GuardianOfNextCommand(*runner);
  std::optional<DescriptorShortage> shortage(/*spare=*/0);
  Task patient(*runner, Command({"true"}));
  Task stopped(*runner, Command({"true"}));
  ASSERT_TRUE(Eventually([&] { return ::kill(guardian, 0) != 0; })) << "waiters hold nothing";
  stopped.Stop();
  EXPECT_EQ(stopped.Wait().cause, Cause::kNeverStarted);
  shortage.reset();
  EXPECT_EQ(patient.Wait().exit_code, 0);
}

TEST(Pool, AGuardianWithNoRoomForThePipesIsReplaced) {
  const auto runner = NewRunner({.use_cgroups = false});
  const pid_t guardian = GuardianOfNextCommand(*runner);
  const rlimit none{.rlim_cur = 3, .rlim_max = 3};
  ASSERT_EQ(::prlimit(guardian, RLIMIT_NOFILE, &none, nullptr), 0);
  EXPECT_NE(GuardianOfNextCommand(*runner), guardian);
}

TEST(Pool, CgroupsWorkWithoutClone3) {
  if (!DelegatedCgroup()) GTEST_SKIP() << "no cgroup v2 is delegated to this process";
  const std::jthread confined([] {
    MakeSystemCallFail(SYS_clone3, ENOSYS);
    const auto runner = NewRunner();
    EXPECT_THAT(Task(*runner, Command({"cat", "/proc/self/cgroup"})).Stdout(),
                HasSubstr(fmt::format("/muster-{}-", ::getpid())));
  });
}

}  // namespace
}  // namespace muster::process
