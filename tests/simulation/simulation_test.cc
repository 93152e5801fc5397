#include <cstdlib>

#include <gtest/gtest.h>

#include "simulation/world.h"

namespace muster::simulation {
namespace {

std::uint64_t FromEnvironment(const char* name, std::uint64_t usual) {
  const char* value = std::getenv(name);
  return value == nullptr ? usual : std::stoull(value);
}

// MUSTER_FIRST_SEED and MUSTER_SEEDS choose other runs, or more of them.
TEST(Simulation, KeepsEveryPromiseUnderFaults) {
  const std::uint64_t first = FromEnvironment("MUSTER_FIRST_SEED", 1);
  const std::uint64_t count = FromEnvironment("MUSTER_SEEDS", 100);
  std::map<std::string, int> marks;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    try {
      for (const auto& [mark, times] : Simulate(seed).marks) marks[mark] += times;
    } catch (const Violation& violation) {
      ADD_FAILURE() << "seed " << seed << ": " << violation.what();
    }
  }
  for (const auto& [mark, times] : marks) RecordProperty(mark, times);
  if (count < 100) return;
  for (const char* mark :
       {"crash",           "failed commit",  "deposed commit", "recall",        "abandon",
        "slot taken back", "parked",         "refused",        "repeated key",  "reopened",
        "expired",         "preserved",      "draining",       "moved",         "cordon",
        "exclusive",       "shared card",    "gang",           "gang spread",   "gang reopened",
        "reservation",     "backfill",       "pin held",       "pin inherited", "key moved",
        "retry spared",    "ran in a fleet", "retiring",       "gathering",     "backoff",
        "update",          "build reopened", "stranded",       "set aside",     "inputs at hand"}) {
    EXPECT_GT(marks[mark], 0) << "no run reached: " << mark;
  }
  using Kind = core::RolloutEvent::Kind;
  for (const Kind kind : {Kind::kUndo, Kind::kAdvance, Kind::kPromote, Kind::kWithdraw})
    EXPECT_GT(marks[fmt::format("rollout {}", Number(kind))], 0) << int{Number(kind)};
  using enum core::Reason;
  for (const core::Reason reason :
       {kNone, kExit, kWorkerLost, kNotStartedInTime, kDependency, kDrained, kPreempted, kGang}) {
    EXPECT_GT(marks[fmt::format("reason {}", Number(reason))], 0) << int{Number(reason)};
  }
}

TEST(Simulation, OneSeedGivesOneTrace) {
  for (std::uint64_t seed = 1; seed <= 5; ++seed) {
    EXPECT_EQ(Simulate(seed).trace, Simulate(seed).trace) << "seed " << seed;
  }
}

TEST(Simulation, TheTraceShowsRandomnessThatIsNotSeeded) {
  EXPECT_NE(Simulate(1, Bug::kUseRealRandomness).trace, Simulate(1, Bug::kUseRealRandomness).trace);
}

struct Planted {
  const char* name;
  Bug bug;
  Invariant caught_by;
};

void PrintTo(const Planted& planted, std::ostream* out) { *out << planted.name; }

class PlantedBug : public testing::TestWithParam<Planted> {};

TEST_P(PlantedBug, IsCaughtByItsChecker) {
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    try {
      Simulate(seed, GetParam().bug);
    } catch (const Violation& violation) {
      EXPECT_EQ(violation.invariant(), GetParam().caught_by) << violation.what();
      return;
    }
  }
  ADD_FAILURE() << "no seed caught it";
}

using enum Bug;
using enum Invariant;

INSTANTIATE_TEST_SUITE_P(
    Simulation, PlantedBug,
    testing::Values(Planted{"LoseAJob", kLoseAJob, kAcknowledgedWorkExists},
                    Planted{"ReleaseBeforeCommit", kReleaseBeforeCommit, kNothingLeavesEarly},
                    Planted{"ForgetAWrite", kForgetAWrite, kReloadGivesTheSameState},
                    Planted{"Miscount", kMiscount, kSumsEqualARecount},
                    Planted{"EndATaskTwice", kEndATaskTwice, kOneAttemptOneOutcome},
                    Planted{"BorrowTheNewEpoch", kBorrowTheNewEpoch, kOldEpochsAreFenced},
                    Planted{"StartAfterGivingBack", kStartAfterGivingBack, kNoForbiddenStart},
                    Planted{"GrantToADisabledWorker", kGrantToADisabledWorker,
                            kGrantsRespectLimits},
                    Planted{"DropTheMaxima", kDropTheMaxima, kQuotasHold},
                    Planted{"PreemptAnyTask", kPreemptAnyTask, kPreemptionIsLawful},
                    Planted{"GiveEveryoneTheFirstCard", kGiveEveryoneTheFirstCard, kSeatsAreRight},
                    Planted{"LetAGangRunOn", kLetAGangRunOn, kGangsStayTogether},
                    Planted{"HoldNoRoom", kHoldNoRoom, kHeldRoomIsKept},
                    Planted{"SkipPlacement", kSkipPlacement, kNoRoomIsWasted},
                    Planted{"DropThePin", kDropThePin, kPinsHold},
                    Planted{"SaltTheKeys", kSaltTheKeys, kKeysFollowTheRamp},
                    Planted{"StopABusyWorker", kStopABusyWorker, kScalingKillsNothing},
                    Planted{"StrandWhatCouldRun", kStrandWhatCouldRun, kOnlyTheStrandedGiveUp},
                    Planted{"OverlookFaults", kOverlookFaults, kFaultyWorkersAreSetAside},
                    Planted{"MislayTheInputs", kMislayTheInputs, kInputsBreakTies},
                    Planted{"HalveTheLease", kHalveTheLease, kNoLeaseEndsEarly},
                    Planted{"SkipWatchers", kSkipWatchers, kWatchersMissNothing},
                    Planted{"IgnoreTheBudget", kIgnoreTheBudget, kStepsAndQueuesAreBounded},
                    Planted{"DropAGrant", kDropAGrant, kAllWorkEndsAndNothingLeaks}));

}  // namespace
}  // namespace muster::simulation
