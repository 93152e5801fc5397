#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/fleets/fleets.h"
#include "core/rollouts/edits.h"
#include "core/rollouts/evidence.h"
#include "core/workers/roster.h"

namespace muster::core {

// Changes the routing of deployments, for operators and for rollouts, and has the waiting and
// prefetched tasks follow.
class Director {
 public:
  Director(const Config& config, const Now& now, const Counters& counters, const Shapes& shapes,
           const Tree& tree, Deployments& deployments, JobBook& jobs, Roster& roster,
           const Fleets& fleets)
      : config_(config),
        now_(now),
        counters_(counters),
        shapes_(shapes),
        tree_(tree),
        deployments_(deployments),
        jobs_(jobs),
        roster_(roster),
        fleets_(fleets) {}

  // Operators' changes, and their guards (director.cc).
  Result<RolloutResult> Change(const RolloutChange& change);

  // Rollouts (trials.cc).
  // Before tasks are placed, so that a bad canary gets no more.
  void Review();
  // After, when it is known what is left waiting.
  void NoteAbsences();
  [[nodiscard]] std::optional<Duration> TimeToNextReview() const;

  // For people (status.cc).
  [[nodiscard]] std::vector<DeploymentView> Views(const std::string& name) const;

 private:
  // director.cc
  Result<bool> Route(const RolloutChange& change, std::string& warning);
  Result<bool> Forget(const RolloutChange& change);
  [[nodiscard]] Result<> CheckRevision(const RolloutChange& change) const;
  // Why it would be unwise to route to it, such as "has no workers". Empty if it would not be.
  [[nodiscard]] std::string FindLack(const Target& target) const;
  void Commit(Edit edit, RolloutEvent::Kind kind, const std::string& user = "");
  [[nodiscard]] Moment now() const { return {now_.wall, counters_.next_attempt}; }

  // trials.cc
  void Review(const DeploymentRecord& record);
  [[nodiscard]] Finding FindingOf(const DeploymentRecord& record) const;
  [[nodiscard]] std::string DescribeEvidence(const DeploymentRecord& record) const;
  // Empty if the rollout may advance.
  [[nodiscard]] std::string WaitingFor(const DeploymentRecord& record) const;

  // status.cc
  [[nodiscard]] DeploymentView View(const std::string& name,
                                    const std::map<Target, VersionView>& work) const;
  [[nodiscard]] std::map<Target, VersionView> CountWork() const;

  const Config& config_;
  const Now& now_;
  const Counters& counters_;
  const Shapes& shapes_;
  const Tree& tree_;
  Deployments& deployments_;
  JobBook& jobs_;
  Roster& roster_;
  const Fleets& fleets_;

  // By deployment: since when work has waited for a canary that has no worker.
  std::map<std::string, MonoTime> absent_since_;
};

}  // namespace muster::core
