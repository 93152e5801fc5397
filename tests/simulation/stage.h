#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "server/workers/switchboard.h"
#include "simulation/referee.h"
#include "support/dice.h"

namespace muster::simulation {

// Faults that the referee must catch, each planted at a seam between the real parts.
enum class Bug : std::uint8_t {
  kNone,
  kLoseAJob,
  kReleaseBeforeCommit,
  kForgetAWrite,
  kMiscount,
  kEndATaskTwice,
  kBorrowTheNewEpoch,
  kStartAfterGivingBack,
  kGrantToADisabledWorker,
  kDropTheMaxima,
  kPreemptAnyTask,
  kGiveEveryoneTheFirstCard,
  kLetAGangRunOn,
  kHoldNoRoom,
  kSkipPlacement,
  kDropThePin,
  kSaltTheKeys,
  kStopABusyWorker,
  kStrandWhatCouldRun,
  kOverlookFaults,
  kMislayTheInputs,
  kHalveTheLease,
  kSkipWatchers,
  kIgnoreTheBudget,
  kDropAGrant,
  kUseRealRandomness,
};

// Each is "one step in so many", or 0 for never. They are drawn from the seed, so that some runs
// are calm, and others have one kind of fault all the time.
struct Faults {
  std::uint32_t crash_server = 0;
  std::uint32_t fail_commit = 0;  // Of commits.
  std::uint32_t pause_server = 0;
  std::uint32_t jump_clock = 0;
  std::uint32_t break_stream = 0;
  std::uint32_t repeat_message = 0;  // Of messages.
  std::uint32_t crash_worker = 0;
  std::uint32_t pause_worker = 0;
  std::uint32_t fail_worker = 0;  // Of reports.
};

// What every actor in a run shares.
struct Stage {
  Dice dice;
  Bug bug = Bug::kNone;
  core::Config config;
  Faults faults;
  Now now;
  Referee referee{config};
  std::vector<std::string> versions;  // Of the default deployment. Each has a big worker.
  bool has_fleets = false;
  // Builds are the only work, and two workers are alike, so that ties between idle ones are common.
  bool is_build_farm = false;

  Duration Millis(std::uint32_t low, std::uint32_t high) {
    return FromMillis(dice.Between(low, high));
  }
};

// A worker's stream. As with TCP, each direction keeps its order, may stop at any point, and may
// go on delivering after the other end has given up.
struct Stream {
  std::uint64_t incarnation = 0;
  std::deque<v1::WorkerMessage> to_server;
  std::deque<v1::ServerMessage> to_worker;
  std::deque<std::pair<MonoTime, v1::WorkerMessage>> unanswered;
  std::shared_ptr<server::WorkerConversation> talk;  // Once the server has accepted it.
  MonoTime delayed_until;
  bool closed_by_worker = false;
  std::optional<Result<>> closed_by_server;
};

}  // namespace muster::simulation
