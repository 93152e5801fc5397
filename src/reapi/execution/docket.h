#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "reapi/execution/follower.h"
#include "reapi/execution/intake.h"
#include "reapi/execution/operation.h"

namespace muster::reapi {

// The actions that are in flight in one partition, and who follows each. It is only an index: the
// tasks are the truth, and it is made anew from them at each load. Any thread may call anything.
class Docket {
 public:
  Docket(Yard& yard, std::string partition, store::Store& store, engine::Engine& engine)
      : yard_(yard), partition_(std::move(partition)), store_(store), engine_(engine) {}

  // Takes up the unfinished actions of the engine, which must be running. It blocks.
  Result<> Load();
  // After a reload of the engine. The next Tick loads again.
  void MarkStale() { is_stale_ = true; }
  // With each batch, once it is durable.
  void Note(const core::Changes& changes);
  // Now and then: cancels what nobody follows, and tries again what found no room.
  void Tick(MonoTime now);
  // Ends every stream, and leaves the tasks.
  void Close();

  // Joins an identical action if there is one to join, and otherwise submits this.
  void Execute(Prepared prepared, Follower follower);
  // False if that is not in flight.
  bool Follow(const OperationName& name, const Follower& follower);

  [[nodiscard]] const std::string& partition() const { return partition_; }
  store::Store& store() { return store_; }

 private:
  // What decides how soon a queued action runs.
  struct Standing {
    std::string queue;
    bool is_admin = false;
    std::int32_t priority = 0;
  };
  struct Execution {
    v1::Action action;
    Pins::Pin pin;
    std::string origin;
    std::optional<Standing> standing;  // Once it has been placed.

    std::optional<engine::Submission> unaccepted;
    std::optional<MonoTime> resubmit_at;  // It found no room.
    bool was_held = false;
    MonoTime came_at;
    std::optional<engine::TaskId> task;
    std::string worker;
    bool is_abandoned = false;  // It is being cancelled, since nobody followed it.
    bool has_ended = false;

    std::vector<Follower> followers;
    MonoTime wanted_until;
    MonoTime told_at;

    // While it is held its name is of no task, so a client that loses its stream executes again.
    [[nodiscard]] OperationName name() const {
      return {.task = task.value_or(engine::TaskId()), .action = pin->action};
    }
    [[nodiscard]] bool Serves(const std::optional<Standing>& newcomer) const;
  };
  using ExecutionPtr = std::shared_ptr<Execution>;

  // These are called with the mutex free.
  void Submit(const ExecutionPtr& execution);
  // Nothing if it has been merged with a twin.
  using Added = Result<std::optional<engine::TaskId>>;
  Added Add(const ExecutionPtr& execution, engine::Partition& partition);
  void OnSubmitted(const ExecutionPtr& execution, const Added& task);
  void Finish(const ExecutionPtr& execution, const core::TaskEvent& end);
  Result<> Adopt(const std::vector<core::OpenBuild>& builds);

  // And these with it held.
  Result<> Adopt(engine::TaskId task, const store::JobRow& job);
  bool Merge(const ExecutionPtr& execution);
  void NoteWorkers(const std::vector<core::WorkerRecord>& workers);
  static void Join(Execution& execution, Follower follower);
  static void Tell(Execution& execution);
  void Drop(const ExecutionPtr& execution, const google::rpc::Status& status);
  void Forget(const ExecutionPtr& execution);

  Yard& yard_;
  const std::string partition_;
  store::Store& store_;
  engine::Engine& engine_;
  std::atomic<bool> is_stale_ = false;

  std::mutex mutex_;
  MonoTime quiet_until_;  // A spell of holding actions is logged once.
  std::multimap<blobs::BlobId, ExecutionPtr> by_action_;  // All of them.
  std::map<engine::TaskId, ExecutionPtr> by_task_;        // Those that have been accepted.
};

}  // namespace muster::reapi
