#include "providers/command/command_provider.h"

#include <csignal>

#include "providers/local_fleet.h"

namespace muster::providers {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::StartsWith;

class CommandFleet : public LocalFleet {
 protected:
  std::unique_ptr<Provider> Make(Provider::Reporter report) override {
    return MakeCommandProvider(state(), std::move(report));
  }

  // Each script first adds a line to `calls`.
  void Order(const std::string& start, const std::string& stop = "true", Duration timeout = 1h) {
    Use(config::CommandProvider{.start = Shell("echo start $MUSTER_WORKER >>calls; " + start),
                                .stop = Shell("echo stop $MUSTER_WORKER >>calls; " + stop),
                                .timeout = timeout});
    Set("ci-1", Phase::kOrdered);
  }

  void SetMany(int count, Phase phase) {
    for (int i = 1; i <= count; ++i) Set(fmt::format("ci-{}", i), phase).node = "node";
  }

  // A minder is given its directory before Converge returns.
  [[nodiscard]] std::ptrdiff_t CountBegun() const {
    return std::distance(fs::directory_iterator(state() / "p/command"), {});
  }

  void Stop() {
    Set("ci-1", Phase::kStopping);
    AwaitMessage(Kind::kStopped, "ci-1");
  }
};

TEST_F(CommandFleet, RunsEachScriptOnceThoughEveryProviderDiesAndEveryReportIsLost) {
  Order("true");
  for (const auto& [phase, kind] :
       {std::pair(Phase::kOrdered, Kind::kStarted), std::pair(Phase::kStopping, Kind::kStopped)}) {
    Set("ci-1", phase).node = "node";
    int reports = 0;
    Until([&, awaited = kind] {
      Crash();
      return Message(awaited, "ci-1") && ++reports == 5;
    });
  }
  EXPECT_THAT(LinesOf("calls"), ElementsAre("start ci-1", "stop ci-1"));
  EXPECT_TRUE(fs::is_empty(state() / "p/command"));
  Until([] { return Descendants().empty(); });
}

TEST_F(CommandFleet, StartIsDoneWhateverItLeavesRunningAndThatCanStillPrint) {
  Order(fmt::format("({}; yes | head -c 1000000 && echo alive >said) &", kGate));
  AwaitMessage(Kind::kStarted, "ci-1");
  Crash();
  Touch("go");
  EXPECT_THAT(AwaitLines("said", 1), ElementsAre("alive"));
  Until([] { return Descendants().empty(); });
}

TEST_F(CommandFleet, AStartThatFailsIsBrokenAndIsFollowedByStop) {
  Order(fmt::format("{}; echo out of quota >&2; exit 7", kGate));
  Converge();
  Crash();
  Touch("go");
  EXPECT_EQ(AwaitMessage(Kind::kBroken, "ci-1"),
            "could not be started: start exited with code 7: out of quota");
  Stop();
  EXPECT_THAT(LinesOf("calls"), ElementsAre("start ci-1", "stop ci-1"));
}

TEST_F(CommandFleet, AScriptThatTimesOutIsEndedWithAllThatItStarted) {
  Order("sleep 1000 & sleep 1000", "sleep 1000", 100ms);
  EXPECT_THAT(AwaitMessage(Kind::kBroken, "ci-1"),
              StartsWith("could not be started: start timed out after 100ms"));
  Until([] { return Descendants().empty(); });
  Set("ci-1", Phase::kStopping);
  EXPECT_THAT(AwaitMessage(Kind::kTrouble, "ci-1"),
              StartsWith("could not be stopped yet: stop timed out after 100ms"));
}

TEST_F(CommandFleet, AStartWhoseOutcomeIsUnknownCountsAsDoneAndIsNotRepeated) {
  Order("echo $PPID >minder; exec sleep 1000");
  ::kill(AwaitPid("minder"), SIGKILL);
  Crash();
  AwaitMessage(Kind::kStarted, "ci-1");
  Stop();
  EXPECT_THAT(LinesOf("calls"), ElementsAre("start ci-1", "stop ci-1"));
}

TEST_F(CommandFleet, StopWaitsForAStartThatAnEarlierProviderLeftRunning) {
  Order(fmt::format("{}; echo started >>calls", kGate));
  AwaitLines("calls", 1);
  Crash();
  Set("ci-1", Phase::kStopping);
  Converge();
  EXPECT_THAT(reports_, IsEmpty());
  EXPECT_FALSE(fs::exists(state() / "p/command/ci-1/stop.fifo"));
  Touch("go");
  Stop();
  EXPECT_THAT(LinesOf("calls"), ElementsAre("start ci-1", "started", "stop ci-1"));
}

TEST_F(CommandFleet, StopIsRepeatedAfterAPauseUntilItSucceeds) {
  Order("true", "[ -e go ] || { echo try later; exit 1; }");
  AwaitMessage(Kind::kStarted, "ci-1");
  Set("ci-1", Phase::kStopping);
  EXPECT_EQ(AwaitMessage(Kind::kTrouble, "ci-1"),
            "could not be stopped yet: stop exited with code 1: try later; if that lasts, mend the "
            "program in place");
  Touch("go");
  Stop();
  EXPECT_THAT(LinesOf("calls"), ElementsAre("start ci-1", "stop ci-1", "stop ci-1"));
}

TEST_F(CommandFleet, StopIsSkippedOnlyForAMemberThatWasNeverStarted) {
  Order("true");
  Set("ci-1", Phase::kStopping);
  Set("ci-2", Phase::kStopping).node = "it-once-connected";
  AwaitMessage(Kind::kStopped, "ci-2");
  EXPECT_TRUE(Message(Kind::kStopped, "ci-1"));
  EXPECT_THAT(LinesOf("calls"), ElementsAre("stop ci-2"));
}

TEST_F(CommandFleet, StopIsOptional) {
  Use(config::CommandProvider{.start = {"true"}});
  Set("ci-1", Phase::kOrdered);
  AwaitMessage(Kind::kStarted, "ci-1");
  Set("ci-1", Phase::kStopping);
  Converge();
  EXPECT_TRUE(Message(Kind::kStopped, "ci-1"));
}

TEST_F(CommandFleet, RunsSixteenStartsAtATimeCountingThoseOfEarlierProviders) {
  Order(kGate);
  SetMany(20, Phase::kOrdered);
  Converge();
  Crash();
  Converge();
  EXPECT_EQ(CountBegun(), 16);
  Touch("go");
  Until([&] { return reports_.size() == 20; });
  EXPECT_EQ(LinesOf("calls").size(), 20);
}

TEST_F(CommandFleet, RunsSixtyFourStopsAtATime) {
  Order("true", "until [ -e go ]; do sleep 0.5; done");
  SetMany(70, Phase::kStopping);
  Converge();
  Crash();
  Converge();
  EXPECT_EQ(CountBegun(), 64);
  Touch("go");
  Until([&] { return reports_.size() == 70; });
  EXPECT_EQ(LinesOf("calls").size(), 70);
}

}  // namespace
}  // namespace muster::providers
