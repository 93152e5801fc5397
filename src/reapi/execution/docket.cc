#include "reapi/execution/docket.h"

#include <algorithm>
#include <future>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "reapi/execution/conclusion.h"
#include "reapi/status.h"

namespace muster::reapi {
namespace {

using namespace std::chrono_literals;

// Bazel retries a broken stream for about three seconds.
constexpr Duration kUnfollowedGrace = 5s;
// After a restart, clients have first to notice, and to connect again.
constexpr Duration kGraceAfterLoad = 30s;
// So that proxies do not take a quiet stream for a dead one.
constexpr Duration kReminder = 30s;
// A few seconds of refusals fail a build, so an action that finds its queue full is held here.
constexpr Duration kLongestHold = 1h;
constexpr Duration kResubmitPause = 250ms;

google::rpc::Status StatusOf(Code code, std::string message) {
  return ToRpcStatus({.code = code, .message = std::move(message)});
}

}  // namespace

// To wait on a twin that is stuck in another team's queue would defeat the sharing of the pool.
bool Docket::Execution::Serves(const std::optional<Standing>& newcomer) const {
  if (is_abandoned) return false;
  return !worker.empty() ||
         (standing && newcomer && standing->queue == newcomer->queue &&
          standing->is_admin == newcomer->is_admin && standing->priority >= newcomer->priority);
}

void Docket::Execute(Prepared prepared, Follower follower) {
  const auto execution = std::make_shared<Execution>(Execution{
      .action = std::move(prepared.action),
      .pin = std::move(prepared.pin),
      .origin = follower.origin,
      .unaccepted = std::move(prepared.submission),
      .came_at = MonoNow(),
  });
  std::unique_lock lock(mutex_);
  Join(*execution, std::move(follower));
  if (Merge(execution)) return;
  by_action_.emplace(execution->pin->action, execution);
  lock.unlock();
  Submit(execution);
}

bool Docket::Merge(const ExecutionPtr& execution) {
  if (execution->action.do_not_cache()) return false;
  for (auto [twin, end] = by_action_.equal_range(execution->pin->action); twin != end; ++twin) {
    if (twin->second == execution || !twin->second->Serves(execution->standing)) continue;
    for (Follower& follower : std::exchange(execution->followers, {}))
      Join(*twin->second, std::move(follower));
    Forget(execution);
    return true;
  }
  return false;
}

bool Docket::Follow(const OperationName& name, const Follower& follower) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_task_.find(name.task);
  if (found == by_task_.end() || found->second->pin->action != name.action) return false;
  Join(*found->second, follower);
  return true;
}

void Docket::Join(Execution& execution, Follower follower) {
  if (execution.task || execution.was_held)
    follower.stream->Send(Unfinished(execution.name(), execution.worker));
  execution.followers.push_back(std::move(follower));
  execution.wanted_until = MonoNow() + kUnfollowedGrace;
}

void Docket::Tell(Execution& execution) {
  execution.told_at = MonoNow();
  for (const Follower& follower : execution.followers)
    follower.stream->Send(Unfinished(execution.name(), execution.worker));
}

void Docket::Forget(const ExecutionPtr& execution) {
  if (execution->task) by_task_.erase(*execution->task);
  const auto [first, end] = by_action_.equal_range(execution->pin->action);
  const auto entry = std::find_if(first, end, [&](const auto& e) { return e.second == execution; });
  if (entry != end) by_action_.erase(entry);
}

void Docket::Drop(const ExecutionPtr& execution, const google::rpc::Status& status) {
  for (const Follower& follower : std::exchange(execution->followers, {}))
    follower.stream->End(status);
  Forget(execution);
}

// Only one submission of it is under way at a time, and nothing else touches `unaccepted` then.
void Docket::Submit(const ExecutionPtr& execution) {
  engine_.Post(engine::MakeCommand(
      [this, execution](engine::Partition& partition) { return Add(execution, partition); },
      [this, execution](const Added& task) { OnSubmitted(execution, task); },
      kKiB + execution->unaccepted->inputs.front().inputs.front().size()));
}

// On the core's thread, since only the placement rules know which queue a name leads to.
Docket::Added Docket::Add(const ExecutionPtr& execution, engine::Partition& partition) {
  const core::NewJob& job = execution->unaccepted->job;
  if (Result<core::Placement> placed = partition.Place(*execution->unaccepted)) {
    const std::scoped_lock lock(mutex_);
    execution->standing = {.queue = std::move(placed->queue),
                           .is_admin = job.owner.is_admin,
                           .priority = job.priority};
    if (Merge(execution)) return std::nullopt;
  }
  return partition.AddAction(*execution->unaccepted);
}

// The batch that added the task is noted only after this, so none of its news is missed.
void Docket::OnSubmitted(const ExecutionPtr& execution, const Added& task) {
  const std::scoped_lock lock(mutex_);
  if (task && !*task) return;
  if (task) {
    execution->unaccepted.reset();
    execution->task = *task;
    by_task_.emplace(**task, execution);
    Tell(*execution);
    return;
  }
  const MonoTime now = MonoNow();
  if (task.error().code == Code::kExhausted && now < execution->came_at + kLongestHold) {
    execution->resubmit_at = now + kResubmitPause;
    if (!std::exchange(execution->was_held, true)) Tell(*execution);
    if (now >= std::exchange(quiet_until_, now + kReminder))
      Warn("build actions are held until there is room: {}", task.error().message);
    return;
  }
  // The refusal was of the first to ask. Those who joined it may fare better by themselves.
  std::erase_if(execution->followers, [&](const Follower& follower) {
    if (follower.origin == execution->origin) return false;
    follower.stream->End(
        StatusOf(Code::kUnavailable, "an identical action was refused; try again"));
    return true;
  });
  Drop(execution, ToRpcStatus(task.error()));
}

void Docket::Note(const core::Changes& changes) {
  const std::scoped_lock lock(mutex_);
  if (by_task_.empty()) return;
  for (const core::JobChange& change : changes.jobs) {
    if (!change.record.build) continue;
    for (const core::TaskEvent& event : change.events) {
      const engine::TaskId end{.job = change.record.id, .task = event.first + event.count};
      for (auto entry = by_task_.lower_bound({.job = end.job, .task = event.first});
           entry != by_task_.end() && entry->first < end; ++entry) {
        const ExecutionPtr& execution = entry->second;
        if (core::IsFinal(event.state)) {
          execution->has_ended = true;
          yard_.run_later([this, execution, event] { Finish(execution, event); });
        } else {
          execution->worker.clear();
          Tell(*execution);
        }
      }
    }
  }
  NoteWorkers(changes.workers);
}

void Docket::NoteWorkers(const std::vector<core::WorkerRecord>& workers) {
  for (const core::WorkerRecord& worker : workers) {
    for (const core::AttemptRecord& attempt : worker.attempts) {
      if (!attempt.status.has_slot) continue;
      const auto entry = by_task_.find({.job = attempt.job, .task = attempt.task});
      if (entry == by_task_.end() || entry->second->worker == worker.profile->name) continue;
      entry->second->worker = worker.profile->name;
      Tell(*entry->second);
    }
  }
}

void Docket::Finish(const ExecutionPtr& execution, const core::TaskEvent& end) {
  const OperationName name = execution->name();
  const re::ExecuteResponse response = Conclude(yard_, partition_, name, execution->action, end);
  if (IsWorthCaching(execution->action, end, response)) {
    const Result<> stored = StoreResult(yard_.cache, partition_, name.action, response.result());
    if (!stored) Warn("cannot cache the result of {}: {}", name.ToString(), stored.error().message);
  }
  std::unique_lock lock(mutex_);
  Forget(execution);
  const std::vector<Follower> followers = std::exchange(execution->followers, {});
  lock.unlock();

  for (const Follower& follower : followers) {
    re::ExecuteResponse own = response;
    const bool is_bystander = execution->is_abandoned || follower.origin != execution->origin;
    if (end.state == core::TaskState::kCancelled && is_bystander) {
      *own.mutable_status() = StatusOf(
          Code::kUnavailable, "the action was cancelled, but not by this build; try again");
    }
    if (own.has_result()) Inline(yard_.cache, follower.inlining, *own.mutable_result());
    follower.stream->Send(Finished(name, own));
  }
}

void Docket::Tick(MonoTime now) {
  if (is_stale_.exchange(false) && !Load()) is_stale_ = true;
  std::vector<ExecutionPtr> to_submit;
  std::vector<ExecutionPtr> to_cancel;
  std::unique_lock lock(mutex_);
  for (auto entry = by_action_.begin(); entry != by_action_.end();) {
    const ExecutionPtr execution = (entry++)->second;
    if (!execution->followers.empty()) execution->wanted_until = now + kUnfollowedGrace;
    std::erase_if(execution->followers, [](const Follower& f) { return f.stream->IsGone(); });
    if (execution->resubmit_at && execution->followers.empty()) {
      Forget(execution);
    } else if (execution->resubmit_at && execution->resubmit_at <= now) {
      execution->resubmit_at.reset();
      to_submit.push_back(execution);
    }
    const bool is_named = execution->task || execution->was_held;
    if (is_named && !execution->has_ended && now >= execution->told_at + kReminder)
      Tell(*execution);
    if (!execution->task || execution->has_ended) continue;
    if (now >= execution->wanted_until && !std::exchange(execution->is_abandoned, true))
      to_cancel.push_back(execution);
  }
  lock.unlock();

  std::ranges::sort(to_submit, {}, &Execution::came_at);
  for (const ExecutionPtr& execution : to_submit) Submit(execution);
  for (const ExecutionPtr& execution : to_cancel) {
    engine_.Post(engine::MakeCommand(
        [id = *execution->task](engine::Partition& partition) {
          return partition.Cancel(id.job, id.task);
        },
        [](const auto& /*answer*/) {}));  // If that fails, a load follows.
  }
}

void Docket::Close() {
  const std::scoped_lock lock(mutex_);
  is_stale_ = false;
  const google::rpc::Status away =
      StatusOf(Code::kUnavailable, "the server is stopping, or handing over");
  while (!by_action_.empty()) {
    const ExecutionPtr execution = by_action_.begin()->second;
    Drop(execution, execution->task ? google::rpc::Status() : away);
  }
}

// Adopting as the answer is given puts it in order with the batches that are noted.
Result<> Docket::Load() {
  std::promise<Result<>> adopted;
  std::future<Result<>> outcome = adopted.get_future();
  using Builds = Result<std::vector<core::OpenBuild>>;
  engine_.Post(engine::MakeCommand(
      [](engine::Partition& partition) -> Builds { return partition.core().OpenBuilds(); },
      [this, adopted = std::move(adopted)](const Builds& builds) mutable {
        adopted.set_value(builds ? Adopt(*builds) : std::unexpected(builds.error()));
      }));
  return outcome.get();
}

Result<> Docket::Adopt(const std::vector<core::OpenBuild>& builds) {
  const std::scoped_lock lock(mutex_);
  std::map<engine::TaskId, ExecutionPtr> ended = by_task_;
  for (const core::OpenBuild& build : builds) {
    MUSTER_ASSIGN(const std::optional<store::JobRow> job, store_.FindJob(build.job));
    if (!job) continue;
    for (const core::TaskRange range : build.unfinished) {
      for (engine::TaskId task{build.job, range.first}; task.task < range.end; ++task.task) {
        if (const auto known = ended.extract(task)) {
          known.mapped()->is_abandoned = false;  // Its cancel may have been lost.
          continue;
        }
        // An input that is damaged fails its task when that is granted.
        const Result<> adopted = Adopt(task, *job);
        if (!adopted && adopted.error().code == Code::kUnavailable) return adopted;
      }
    }
  }
  // These ended in a batch whose fate was unknown. Their followers will find that in the store.
  for (const auto& [task, execution] : ended) {
    if (!execution->has_ended) Drop(execution, {});
  }
  if (by_task_.empty()) return {};
  MUSTER_ASSIGN(const std::vector<core::WorkerRecord> workers, store_.ReadWorkers());
  NoteWorkers(workers);
  return {};
}

Result<> Docket::Adopt(engine::TaskId task, const store::JobRow& job) {
  const auto invocation = job.info.tags.find(kInvocationTag);
  const auto execution = std::make_shared<Execution>(Execution{
      .origin =
          OriginOf(job.info.user, invocation == job.info.tags.end() ? "" : invocation->second),
      .standing = Standing{.queue = job.record.queue,
                           .is_admin = job.record.owner.is_admin,
                           .priority = job.record.priority},
      .task = task,
      .wanted_until = MonoNow() + kGraceAfterLoad});
  MUSTER_ASSIGN(execution->action, ReadAction(store_, task));
  Pins::Roots roots;
  MUSTER_ASSIGN(roots.action, blobs::BlobId::Parse(execution->action.digest()));
  MUSTER_ASSIGN(roots.command, blobs::BlobId::Parse(execution->action.command()));
  MUSTER_ASSIGN(roots.inputs, blobs::BlobId::Parse(execution->action.input_root()));
  execution->pin = yard_.pins.Hold(roots);
  by_action_.emplace(roots.action, execution);
  by_task_.emplace(task, execution);
  return {};
}

}  // namespace muster::reapi
