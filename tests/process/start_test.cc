// What a command gets, and how its start can fail.

#include <fcntl.h>

#include <csignal>

#include "base/file.h"
#include "base/limits.h"
#include "process/harness.h"
#include "worker/process/kernel_files.h"

namespace muster::process {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

MUSTER_TEST_EITHER_WAY(Starting);

void ExpectStartFailure(const Exit& exit, int exit_code, const std::string& message) {
  EXPECT_EQ(exit.cause, Cause::kStartFailed);
  EXPECT_EQ(exit.exit_code, exit_code);
  EXPECT_THAT(exit.message, HasSubstr(message));
}

TEST_P(Starting, AnExitCodeIsReportedAsSuch) {
  for (const int code : {0, 3, 127}) {
    const Exit exit = Start(Shell(fmt::format("exit {}", code))).Wait();
    EXPECT_EQ(exit.cause, Cause::kExited);
    EXPECT_EQ(exit.exit_code, code);
    EXPECT_GT(exit.ran, Duration(0));
  }
}

TEST_P(Starting, ArgumentsArriveByteForByte) {
  EXPECT_EQ(Start(Command({"printf", "[%s]", "", "a b", "$HOME", "\xff\n"})).Stdout(),
            "[][a b][$HOME][\xff\n]");
}

TEST_P(Starting, TheEnvironmentIsOnlyWhatWasGiven) {
  EXPECT_EQ(Start({.argv = {"/usr/bin/env"}, .env = {"A=1", "B="}}).Stdout(), "A=1\nB=\n");
}

TEST_P(Starting, TheGuardianHasNoEnvironmentToRead) {
  EXPECT_EQ(Start(Shell("wc -c </proc/$PPID/environ")).Stdout(), "0\n");
}

TEST_P(Starting, ADirectoryIsForOneCommandOnly) {
  const ScratchDirectory scratch;
  Launch launch = Command({"pwd"});
  launch.cwd = scratch.path();
  EXPECT_EQ(Start(launch).NextLine(), scratch.path());
  EXPECT_EQ(Start(Command({"pwd"})).NextLine(), std::filesystem::current_path());
}

TEST_P(Starting, NoDescriptorIsInheritedAndStdinIsEmpty) {
  const Fd inheritable(::open("/dev/null", O_RDONLY));
  EXPECT_EQ(Start(Shell("ls /proc/$$/fd; readlink /proc/$$/fd/0; cat")).Stdout(),
            "0\n1\n2\n/dev/null\n");
}

TEST_P(Starting, NoSignalIsIgnoredOrBlocked) {
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  EXPECT_THAT(
      Start(Command({"cat", "/proc/self/status"})).Stdout(),
      AllOf(HasSubstr("SigBlk:\t0000000000000000"), HasSubstr("SigIgn:\t0000000000000000")));
  std::signal(SIGPIPE, previous);
}

TEST_P(Starting, ItLeadsItsOwnProcessGroup) {
  Task task = Start(Command({"cat", "/proc/self/status"}));
  EXPECT_EQ(NumberAfter(task.Stdout(), "NSpgid:"), NumberAfter(task.Stdout(), "NSpid:"));
}

TEST_P(Starting, ItIsInACgroupIfAsked) {
  const std::string groups = Start(Command({"cat", "/proc/self/cgroup"})).Stdout();
  EXPECT_EQ(groups.contains(fmt::format("/muster-{}-", ::getpid())), GetParam()) << groups;
}

TEST_P(Starting, AScriptWithoutAnInterpreterLineIsFoundInItsOwnPathAndRunByTheShell) {
  const ScratchDirectory scratch;
  scratch.Write("count", "echo $#\n", 0700);
  // More than a socket's buffer holds, and than a small stack has room to copy.
  Launch launch{.argv = std::vector<std::string>(100'001, "count"),
                .env = {"PATH=" + scratch.path().string()}};
  EXPECT_EQ(Start(std::move(launch)).Stdout(), "100000\n");
}

TEST_P(Starting, AMissingCommandIs127) {
  ExpectStartFailure(Start(Command({"no-such-tool"})).Wait(), 127,
                     "no-such-tool: command not found");
  ExpectStartFailure(Start(Command({})).Wait(), 127, "empty");

  const ScratchDirectory scratch;
  scratch.Write("script", "#!/no/such/shell\n", 0700);
  ExpectStartFailure(Start({.argv = {"./script"}, .cwd = scratch.path()}).Wait(), 127,
                     "interpreter is missing");
}

TEST_P(Starting, WhatCannotBeExecutedIs126) {
  const ScratchDirectory scratch;
  scratch.Write("data", "true\n", 0600);
  ExpectStartFailure(Start(Command({scratch.path() / "data"})).Wait(), 126, "Permission denied");
  ExpectStartFailure(Start(Command({"true", std::string(8 * kMiB, 'x')})).Wait(), 126, "too long");
  ExpectStartFailure(Start(Command({"true", std::string(1, '\0')})).Wait(), 126, "NUL");
}

TEST_P(Starting, AMissingDirectoryIsNamed) {
  ExpectStartFailure(Start({.argv = {"/bin/true"}, .cwd = "/no/such/place"}).Wait(), 126,
                     "directory /no/such/place: No such file");
}

}  // namespace
}  // namespace muster::process
