#include "providers/process/process_provider.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/file.h"
#include "providers/local/log_file.h"
#include "providers/local/member_directories.h"
#include "providers/local_fleet.h"

namespace muster::providers {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

class ProcessFleet : public LocalFleet {
 protected:
  std::unique_ptr<Provider> Make(Provider::Reporter report) override {
    return MakeProcessProvider(
        {.state_directory = state(), .program = scratch_ / "muster", .home = scratch_ / "home"},
        std::move(report));
  }

  void Order(const std::string& script) {
    Use(config::ProcessProvider{.command = Shell(script)});
    Set("ci-1", Phase::kOrdered);
  }

  // Returns once it is running.
  pid_t OrderSleeper(const std::string& first = "true") {
    Order(first + "; echo $$ >>pids; exec sleep 1000");
    return AwaitPid("pids");
  }

  void InstallProgram(const std::string& script) {
    const fs::path program = scratch_ / "muster";
    ASSERT_TRUE(ReplaceFile(program, "#!/bin/sh\ncd \"${0%/*}\"\n" + script));
    fs::permissions(program, fs::perms::owner_all);
  }
};

TEST_F(ProcessFleet, ReportsAStartUntilThatHasAnEffect) {
  OrderSleeper();
  Converge();
  EXPECT_TRUE(Message(Kind::kStarted, "ci-1"));
  Set("ci-1", Phase::kStarting);
  Converge();
  EXPECT_THAT(reports_, IsEmpty());
}

TEST_F(ProcessFleet, RunsMusterWorkerWhichFindsALocalServerThroughItsHome) {
  InstallProgram(R"(echo "$* [$MUSTER_SERVER] $MUSTER_HOME" >>seen)");
  Use(config::ProcessProvider{});
  Set("ci-1", Phase::kOrdered);
  EXPECT_THAT(AwaitLines("seen", 1),
              ElementsAre("worker --name ci-1 --fleet ci [] " + (scratch_ / "home").string()));

  wanted_.access.server = "grpcs://localhost:1";
  Set("ci-2", Phase::kOrdered);
  EXPECT_THAT(AwaitLines("seen", 2).back(), HasSubstr("[grpcs://localhost:1]"));
}

TEST_F(ProcessFleet, GivesAWorkerItsVariablesAndNotTheServersToken) {
  for (const char* name : {"MUSTER_TOKEN", "COPY"}) ::setenv(name, "the-administrators-token", 1);
  wanted_.access.tls_ca = "certificates\n";
  Use(config::ProcessProvider{.command = Shell("env >env; cat \"$MUSTER_TLS_CA\" >ca"),
                              .env = {{"COLOUR", "red"}, {"MUSTER_WORKER", "other"}}});
  Set("ci-1", Phase::kOrdered);
  EXPECT_THAT(AwaitLines("ca", 1), ElementsAre("certificates"));
  for (const char* name : {"MUSTER_TOKEN", "COPY"}) ::unsetenv(name);

  EXPECT_THAT(LinesOf("env"), IsSupersetOf({"COLOUR=red", "MUSTER_FLEET=ci", "MUSTER_WORKER=ci-1",
                                            "MUSTER_SERVER=127.0.0.1:1",
                                            "MUSTER_TOKEN=workers-token", "MUSTER_PARTITION=p"}));
  EXPECT_THAT(LinesOf("env"), Not(Contains(HasSubstr("administrators"))));
}

TEST_F(ProcessFleet, AWorkerInheritsNoSessionDescriptorOrSignalSetting) {
  const Fd inheritable(::open("/dev/null", O_RDONLY));
  const auto disposition = std::signal(SIGPIPE, SIG_IGN);
  const pid_t worker = OrderSleeper();
  std::ignore = std::signal(SIGPIPE, disposition);

  const fs::path proc = fmt::format("/proc/{}", worker);
  Until([&] { return ReadFile(proc / "comm").value_or("") == "sleep\n"; });
  // The loader has files open for a moment.
  Until([&] { return std::distance(fs::directory_iterator(proc / "fd"), {}) == 3; });
  EXPECT_NE(::getsid(worker), ::getsid(0));
  EXPECT_THAT(
      ReadFile(proc / "status").value_or(""),
      AllOf(HasSubstr("SigBlk:\t0000000000000000"), HasSubstr("SigIgn:\t0000000000000000")));
}

TEST_F(ProcessFleet, ANewProviderAdoptsAWorkerHoweverSoonTheLastDied) {
  Order("echo $$ >>pids; exec sleep 1000");
  for (int crashes = 0; crashes < 20; ++crashes) {
    Converge();
    EXPECT_TRUE(Message(Kind::kStarted, "ci-1"));
    Crash();
  }
  const pid_t worker = AwaitPid("pids");
  EXPECT_EQ(Descendants().size(), 2) << "a worker and its minder";

  Set("ci-1", Phase::kStopping);
  AwaitMessage(Kind::kStopped, "ci-1");
  EXPECT_FALSE(Find(worker));
  EXPECT_EQ(LinesOf("pids").size(), 1);
}

TEST_F(ProcessFleet, SaysHowAWorkerEndedEvenIfNoProviderWasThere) {
  Order(fmt::format("{}; echo first; echo \"$MUSTER_TOKEN is bad\" >&2; echo; exit 3", kGate));
  Converge();
  Crash();
  Touch("go");
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"), "exited with code 3: *** is bad");
  Until([] { return Descendants().empty(); });
}

TEST_F(ProcessFleet, AKilledWorkerIsBrokenOnceAllThatItStartedIsGone) {
  const pid_t worker = OrderSleeper("setsid sleep 1000 & echo $! >child");
  Set("ci-1", Phase::kUp);
  ::kill(worker, SIGKILL);
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"), "was killed by signal 9 (SIGKILL)");
  EXPECT_FALSE(Find(AwaitPid("child")));
}

TEST_F(ProcessFleet, AWorkerDoesNotOutliveItsMinder) {
  const pid_t worker = OrderSleeper();
  const auto found = Find(worker);
  ASSERT_TRUE(found);
  ::kill(found->parent, SIGKILL);
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"), "is gone");
  Until([&] { return Find(worker).value_or(process::Process{.zombie = true}).zombie; });
}

TEST_F(ProcessFleet, WhatCannotBeStartedIsBroken) {
  Use(config::ProcessProvider{.command = {"/no/such/program"}});
  Set("ci-1", Phase::kOrdered);
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"),
            "failed to run: /no/such/program: command not found");

  Touch("state/p/process/ci-2");
  Set("ci-2", Phase::kOrdered);
  EXPECT_THAT(AwaitMessage(Kind::kBroken, "ci-2"), StartsWith("failed to run: cannot create"));
}

TEST_F(ProcessFleet, NeverStartsAMemberThatIsPastBeingOrdered) {
  Order("true");
  Set("ci-1", Phase::kUp);
  Set("ci-2", Phase::kStopping);
  Converge();
  EXPECT_EQ(Message(Kind::kBroken, "ci-1"), "is gone");
  EXPECT_TRUE(Message(Kind::kStopped, "ci-2"));
  EXPECT_FALSE(fs::exists(state()));
}

TEST_F(ProcessFleet, KillsAWorkerThatIgnoresSigtermWithNoProviderThere) {
  Order("trap 'echo term >>signals' TERM; echo $$ >pid; while :; do sleep 0.02; done");
  const pid_t worker = AwaitPid("pid");
  Set("ci-1", Phase::kStopping);
  Converge();
  EXPECT_THAT(reports_, IsEmpty());
  Crash();

  const Wanted stopping = std::exchange(wanted_, {.fleet = "other", .access = wanted_.access});
  Until([&] { return !Find(worker); });
  EXPECT_THAT(LinesOf("signals"), ElementsAre("term"));
  Crash();
  wanted_ = stopping;
  AwaitMessage(Kind::kStopped, "ci-1");
}

TEST_F(ProcessFleet, StopsAWorkerWhoseRecordIsLostButNotThoseOfOtherFleets) {
  const pid_t stray = OrderSleeper();
  Set("ci-big-1", Phase::kOrdered).fleet = "ci-big";
  const pid_t other = std::stoi(AwaitLines("pids", 2).back());
  Crash();
  wanted_.members.clear();
  Until([&] { return fs::exists(state() / "p/gone/ci-1"); });
  EXPECT_FALSE(Find(stray));
  EXPECT_TRUE(Find(other));
}

TEST_F(ProcessFleet, KeepsOnlyTheEndOfALog) {
  Order("yes | head -c 5000000; printf 'the \\377nd'");
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"), "exited with code 0: the ?nd");
  Lines names;
  for (const auto& file : fs::directory_iterator(state() / "p/process/ci-1")) {
    if (!file.is_regular_file()) continue;
    names.push_back(file.path().filename());
    EXPECT_LE(file.file_size(), LogFile::kMaxBytes);
  }
  EXPECT_THAT(names, UnorderedElementsAre("worker.log", "worker.log.1", "worker.outcome"));
}

TEST_F(ProcessFleet, KeepsTheFilesOfOnlyTheLatestThatAreGone) {
  for (std::size_t i = 0; i < MemberDirectories::kGoneKept; ++i) {
    const fs::path old = state() / fmt::format("p/gone/old-{}", i);
    fs::create_directories(old);
    fs::last_write_time(old, fs::last_write_time(old) - std::chrono::hours(i + 1));
  }
  Order("echo farewell");
  AwaitMessage(Kind::kBroken, "ci-1");
  Set("ci-1", Phase::kStopping);
  AwaitMessage(Kind::kStopped, "ci-1");

  EXPECT_TRUE(fs::is_empty(state() / "p/process"));
  EXPECT_THAT(LinesOf("state/p/gone/ci-1/worker.log"), ElementsAre("farewell"));
  EXPECT_TRUE(fs::exists(state() / "p/gone/old-98"));
  EXPECT_FALSE(fs::exists(state() / "p/gone/old-99"));
}

}  // namespace
}  // namespace muster::providers
