#include "server/fleets/fleet_log.h"

#include "base/log.h"
#include "base/words.h"
#include "client/text.h"
#include "store/catalog.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPauseAfterDecision = 1s;
constexpr Duration kPauseAfterProblem = 10s;

std::string DecisionOf(const core::FleetRecord& fleet) {
  if (fleet.reason.empty()) return "";
  std::int64_t desired = 0;
  for (const auto& [id, each] : fleet.templates) desired += each.desired;
  return fmt::format("is to have {}: {}", Counted(desired, "worker"), fleet.reason);
}

}  // namespace

bool FleetLog::Topic::IsTimeToSay(const std::string& text, MonoTime now, Duration pause) {
  if (text == said || now < quiet_until) return false;
  said = text;
  if (text.empty()) return false;
  quiet_until = now + pause;
  return true;
}

FleetLog::FleetLog(const std::string& partition)
    : where_(partition == store::kDefaultPartition ? "" : " of partition " + partition) {}

void FleetLog::Recall(const core::FleetRecord& fleet) {
  fleets_[fleet.name] = {.decision = {.said = DecisionOf(fleet)},
                         .problem = {.said = fleet.problem}};
}

void FleetLog::Note(const core::FleetRecord& fleet, const std::string& problem, MonoTime now) {
  Topics& topics = fleets_[fleet.name];
  const std::string decision = DecisionOf(fleet);
  if (topics.decision.IsTimeToSay(decision, now, kPauseAfterDecision)) {
    Warn("fleet {}{} {}", fleet.name, where_, Printable(decision));
  }
  if (topics.problem.IsTimeToSay(problem, now, kPauseAfterProblem)) {
    Warn("fleet {}{} has a problem: {}", fleet.name, where_, Printable(problem));
  }
}

void FleetLog::NoteGone(const std::string& fleet) {
  fleets_.erase(fleet);
  Warn("fleet {}{} is gone", fleet, where_);
}

}  // namespace muster::server
