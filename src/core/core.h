#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "core/changes.h"
#include "core/commands.h"
#include "core/config.h"
#include "core/fleets/commands.h"
#include "core/rollouts/commands.h"

namespace muster::core {

// What a partition needs in memory to resume.
struct Snapshot {
  Counters counters;
  TreeRecord tree;
  std::vector<QueueRecord> queues;
  std::vector<StoredJob> live_jobs;
  std::vector<WorkerRecord> workers;
  std::vector<Cordon> cordons;
  // In order of name, and of target. What a repair has lost of either is made anew.
  std::vector<DeploymentRecord> deployments;
  std::vector<VersionRecord> versions;
  // In order of name. A member whose fleet or template a repair has lost is dropped.
  std::vector<FleetRecord> fleets;
  std::vector<MemberRecord> members;

  bool operator==(const Snapshot&) const = default;
};

// The scheduler of one partition: a deterministic state machine with no clock, thread or I/O.
//
// Its owner sets the time, applies commands, calls Step, and takes the Changes as a numbered
// batch. If a batch cannot be stored there is no undoing it: discard the core and load another.
class Core {
 public:
  Core(const Config& config, Snapshot snapshot, Now now);
  // The same in steps, so that a million jobs need not be in memory twice. It takes the snapshot's
  // jobs as the first of them. Until EndLoading, only AddLoaded may be called.
  struct InSteps {};
  Core(InSteps /*tag*/, const Config& config, Snapshot snapshot, Now now);
  void AddLoaded(std::vector<StoredJob> live_jobs);
  void EndLoading();

  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  void SetTime(Now now);
  [[nodiscard]] Now now() const;

  // No state of the pool can make a valid tree fail. Both return what it does, in order of path.
  [[nodiscard]] std::vector<PlanStep> PlanTree(const TreeChange& change) const;
  std::vector<PlanStep> ApplyTree(const TreeChange& change);
  [[nodiscard]] TreeView Queues() const;
  [[nodiscard]] Result<Placement> Place(const Applicant& applicant) const;
  // The job must be in memory. `mover` must be allowed to submit there.
  Result<> Move(JobId id, const std::string& queue, const Owner& mover);

  // For a job whose inputs are stored before it is submitted.
  JobId ReserveJobId();
  Result<> CheckRoomFor(const std::string& queue, std::int64_t tasks);
  Result<JobId> Submit(NewJob job);
  // The queue for a build's next action. One that has closed returns to its own, if it still may.
  [[nodiscard]] Result<std::string> PlaceAction(const JobRecord& build,
                                                const Applicant& applicant) const;
  // Adds the one task of `action` to a build, which must be in memory. Its queue counts only if the
  // build has closed.
  Result<TaskIndex> Extend(JobId id, NewJob action);
  [[nodiscard]] std::vector<OpenBuild> OpenBuilds() const;
  // If some task of the job, which must be in memory, could not start even on an empty pool: why.
  [[nodiscard]] std::optional<Explanation> FindMisfit(JobId id) const;
  // The job must be in memory. With no task given, it speaks of the first that waits.
  [[nodiscard]] Explanation Explain(JobId id, std::optional<TaskIndex> task) const;

  // A job that is not in memory is up to date in the store. Restore it to cancel or retry it.
  [[nodiscard]] std::optional<JobRecord> FindJob(JobId id) const;
  void Restore(StoredJob job);
  // To cancel one member of a gang cancels them all.
  Cancellation Cancel(JobId id, std::optional<TaskIndex> task);
  // `waiting_on` gives the standing of each job that its record names. A finished job whose queue
  // will not have it back is placed anew, which may need its tags. A gang is retried whole, and
  // only once it has finished.
  Result<std::uint32_t> Retry(JobId id, const RetryChoice& choice,
                              const std::vector<Dependency>& waiting_on,
                              const std::map<std::string, std::string>& tags = {});
  // For a job that is gone without having ended.
  void FailDependantsOf(JobId id);
  // For a finished job that is not in memory.
  void Expire(JobRecord record);
  [[nodiscard]] std::optional<JobView> Inspect(JobId id, TaskRange tasks) const;
  [[nodiscard]] bool IsCurrent(JobId id, TaskIndex task, AttemptId attempt) const;

  // Answer the query by restoring those jobs that are not in memory, then calling Unpark.
  [[nodiscard]] std::optional<ParkedQuery> WantedParked() const;
  void Unpark(const ParkedQuery& query, const std::vector<Rank>& found);

  void OnSync(SessionId session, Sync sync);
  void OnDisconnect(SessionId session);
  // For a grant that could not be sent, because its command or input cannot be read.
  void FailUnsent(JobId id, TaskIndex task, AttemptId attempt, std::string message);
  Result<WorkerView> ChangeWorker(const std::string& name, const WorkerChange& change);
  [[nodiscard]] std::vector<WorkerView> Workers(const WorkerQuery& query = {}) const;
  // Sets or lifts the cordon of exactly these labels, and returns the workers that have them. It
  // takes no drain deadline.
  Result<std::vector<WorkerView>> ChangeWorkers(const Labels& labels, const WorkerChange& change);
  [[nodiscard]] PoolView Overview() const;
  [[nodiscard]] Totals Count() const;

  // Its names and numbers must be valid. However many tasks wait, it visits none of them.
  Result<RolloutResult> ChangeRollout(const RolloutChange& change);
  // All that have versions, workers or work if the name is empty, and else that one if it has any.
  [[nodiscard]] std::vector<DeploymentView> Deployments(const std::string& name) const;

  // The spec must be valid. Each of these three answers with the size that it has decided on.
  Result<FleetView> ApplyFleet(FleetSpec spec);
  Result<FleetView> ScaleFleet(const std::string& name, std::int64_t size);
  Result<FleetView> DeleteFleet(const std::string& name);
  // All of them if the name is empty.
  [[nodiscard]] std::vector<FleetView> Fleets(const std::string& name, bool with_members) const;
  // Nothing if that worker is stopping. A hello from it is then answered by closing the stream with
  // no error, as is done to a worker that is retired. It is kNotFound if no fleet ordered it.
  [[nodiscard]] Result<std::optional<Template>> TemplateOf(const std::string& fleet,
                                                           const std::string& worker) const;
  void OnProviderReport(const ProviderReport& report);

  // Fires timers and places tasks, within the budgets of the Config.
  void Step();
  // How soon Step must be called again if no command comes; nothing if it need not be.
  [[nodiscard]] std::optional<Duration> TimeToNextStep() const;

  // The number of the batch that TakeChanges will return, from 1.
  [[nodiscard]] std::uint64_t batch() const;
  Changes TakeChanges();
  void Committed(std::uint64_t batch);

  struct Parts;
  // For audits and tests.
  [[nodiscard]] const Parts& parts() const { return *parts_; }
  Parts& parts() { return *parts_; }

 private:
  struct Loading;

  std::unique_ptr<Parts> parts_;
  std::unique_ptr<Loading> loading_;
};

}  // namespace muster::core
