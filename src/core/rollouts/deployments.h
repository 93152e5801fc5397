#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "core/changes.h"
#include "core/config.h"
#include "core/rollouts/split.h"
#include "core/tally.h"

namespace muster::core {

// "app:v2", or "app (unversioned)"
std::string Describe(const Target& target);
// What to give --deployment: "app:v2", or "app".
std::string FlagFor(const Target& target);

// The records of deployments and their versions, and what holds each version. A deployment has no
// record until it has a version or is changed, so a pool that uses none writes nothing.
class Deployments {
 public:
  Deployments(const Config& config, const Now& now) : config_(config), now_(now) {}

  // Before any job or worker.
  void Restore(std::vector<DeploymentRecord> deployments, std::vector<VersionRecord> versions);
  void Flush(Changes& changes);

  // Makes its records if they are missing. At a cap, the oldest that nothing holds makes way.
  Result<> Admit(const Target& target);
  // For workers that are not lost, and for unfinished jobs, as they come and go.
  void CountWorker(const WorkerProfile& worker, int sign);
  void CountPinnedJob(const Target& target, int sign);

  // One that ran to its own end.
  struct Attempt {
    AttemptId id{};
    bool failed = false;
    Duration ran{0};
    bool was_routed = true;  // Rather than sent to its version by name.
    Tries earlier;
  };
  void Note(const Target& target, const Attempt& attempt);

  // The deployment and the versions that it routes to must have been admitted.
  void Replace(DeploymentRecord next, RolloutEvent::Kind kind, std::string user,
               std::string sentence);
  void Forget(const Target& target);

  // A blank one if there is none.
  [[nodiscard]] DeploymentRecord RecordOf(const std::string& name) const;
  [[nodiscard]] VersionRecord RecordOf(const Target& target) const;
  // Its named versions, oldest first.
  [[nodiscard]] std::vector<const VersionRecord*> VersionsOf(const std::string& name) const;
  [[nodiscard]] Split SplitOf(const std::string& name) const;
  [[nodiscard]] bool IsCanary(const Target& target) const;
  // By an undo, or by a change of the percentage.
  [[nodiscard]] bool CouldReturnTo(const Target& target) const;
  [[nodiscard]] std::int64_t Workers(const Target& target) const;
  [[nodiscard]] std::int64_t PinnedJobs(const Target& target) const;
  // By some worker. The handler is empty for commands.
  [[nodiscard]] bool Serves(const Target& target, const std::string& handler) const {
    return served_.contains({target, handler});
  }
  // Why it cannot go, such as "is current". Empty if it can.
  [[nodiscard]] std::string WhatHolds(const Target& target) const;

  [[nodiscard]] const std::map<std::string, DeploymentRecord>& records() const { return records_; }
  [[nodiscard]] const std::map<Target, VersionRecord>& versions() const { return versions_; }
  [[nodiscard]] const std::set<std::string>& rolling_out() const { return rolling_out_; }

 private:
  friend class Audit;

  VersionRecord& Ensure(const Target& target);
  void MarkUsed(const Target& target);
  Result<> MakeRoomForDeployment();
  Result<> MakeRoomForVersion(const Target& newcomer);
  void Log(DeploymentRecord& record, RolloutEvent::Kind kind, std::string user,
           std::string sentence);

  const Config& config_;
  const Now& now_;
  std::map<std::string, DeploymentRecord> records_;
  std::map<Target, VersionRecord> versions_;
  std::set<std::string> rolling_out_;

  Tally<Target> workers_;
  Tally<Target> pinned_jobs_;
  Tally<std::pair<Target, std::string>> served_;

  // To be written, or deleted if they are gone.
  std::set<std::string> dirty_records_;
  std::set<Target> dirty_versions_;
};

}  // namespace muster::core
