#include <algorithm>
#include <map>

#include "base/limits.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/stories.h"
#include "server/monitor/recaps.h"

namespace muster::server {
namespace {

constexpr std::uint32_t kTasksPerPage = 1000;
// How many tasks one call looks through for those that match a filter.
constexpr std::uint32_t kTasksPerFilteredPage = 8192;

void Describe(const Story& story, v1::Task& wire) {
  wire.set_state(ToWire(story.state));
  if (core::IsFinal(story.state)) ToWire(story.outcome, *wire.mutable_outcome());
  for (const Story::Attempt& attempt : story.attempts) {
    wire.set_worker(attempt.worker);
    wire.set_version(attempt.version);
    if (attempt.state == core::TaskState::kAssigned) continue;
    v1::Attempt& start = *wire.add_history();
    start.set_number(wire.history_size());
    start.set_run(attempt.run);
    start.set_worker(attempt.worker);
    start.set_version(attempt.version);
    start.set_state(ToWire(attempt.state));
    start.set_started_unix_ms(ToUnixMillis(attempt.started_at));
    start.set_finished_unix_ms(ToUnixMillis(attempt.finished_at));
    if (core::IsFinal(attempt.state)) ToWire(attempt.outcome, *start.mutable_outcome());
  }
  wire.set_attempts(wire.history_size());
}

// Only a member of a gang can succeed twice, and then the later result replaces the earlier.
Result<> AddResults(store::Store& store, JobId job, const std::map<TaskIndex, v1::Task*>& wanted) {
  if (wanted.empty()) return {};
  const core::TaskRange range{.first = wanted.begin()->first, .end = wanted.rbegin()->first + 1};
  return store.VisitEventsOf(job, range, [&](std::uint64_t /*ordinal*/, core::TaskEvent& event) {
    const auto task = wanted.find(event.first);
    if (task != wanted.end() && !event.outcome.result.empty()) {
      task->second->mutable_outcome()->set_result(std::move(event.outcome.result));
    }
    return true;
  });
}

// The first of these tasks that may be in one of the states. The few that run or have failed can be
// found among a million without reading the rest.
Result<TaskIndex> FirstCandidate(const Call& call, const v1::ListTasksRequest& request, JobId job,
                                 core::TaskRange tasks) {
  const auto wants = [&](v1::TaskState state) {
    return std::ranges::count(request.states(), state) > 0;
  };
  if (request.states().empty() || tasks.size() <= kTasksPerFilteredPage ||
      wants(v1::TASK_STATE_WAITING) || wants(v1::TASK_STATE_SUCCEEDED) ||
      wants(v1::TASK_STATE_CANCELLED)) {
    return tasks.first;
  }
  MUSTER_ASSIGN(const core::JobView view,
                call.backend.engine.Call(
                    [&](engine::Partition& partition) { return partition.Inspect(job, tasks); }));
  TaskIndex first = tasks.end - 1;
  if (wants(v1::TASK_STATE_QUEUED) && !view.queued.empty()) first = view.queued.front().first;
  if ((wants(v1::TASK_STATE_ASSIGNED) || wants(v1::TASK_STATE_RUNNING)) && !view.attempts.empty())
    first = std::min(first, view.attempts.front().task);
  if (!wants(v1::TASK_STATE_FAILED)) return first;
  MUSTER_ASSIGN(const std::optional<TaskIndex> failed,
                call.backend.recaps.NextFailed(call.backend.store, view, tasks.first));
  return std::min(first, failed.value_or(first));
}

}  // namespace

Result<v1::ListTasksResponse> Handle(const Call& call, const v1::ListTasksRequest& request) {
  store::Store& store = call.backend.store;
  MUSTER_ASSIGN(const store::JobRow job, FindControlledJob(store, call.caller, request.job()));
  const JobId id = job.record.id;
  const std::uint64_t first_number = job.info.first_task;
  MUSTER_ASSIGN(TaskIndex task, FindTask(job, std::max(request.from_task(), first_number)));
  MUSTER_ASSIGN(task, FirstCandidate(call, request, id, {.first = task, .end = job.record.tasks}));
  const std::uint32_t limit =
      request.limit() == 0 ? kTasksPerPage : std::min(request.limit(), kTasksPerPage);
  const std::uint32_t span = request.states().empty() ? limit : kTasksPerFilteredPage;
  const core::TaskRange window{.first = task, .end = std::min(task + span, job.record.tasks)};

  MUSTER_ASSIGN(const core::JobView view,
                call.backend.engine.Call(
                    [&](engine::Partition& partition) { return partition.Inspect(id, window); }));
  MUSTER_ASSIGN(const std::vector<Story> stories, ReadStories(store, view, window));
  MUSTER_ASSIGN(const store::GroupRow group, store.ReadGroup(id, task));

  v1::ListTasksResponse response;
  std::map<TaskIndex, v1::Task*> with_results;
  store::InputChunk chunk;
  for (std::size_t bytes = 0; task < window.end && std::cmp_less(response.tasks_size(), limit) &&
                              bytes < 4 * kFullMessageBytes;
       ++task) {
    const Story& story = stories[task - window.first];
    if (!request.states().empty() && std::ranges::count(request.states(), ToWire(story.state)) == 0)
      continue;
    v1::Task& wire = *response.add_tasks();
    wire.set_task(first_number + task);
    wire.set_queue(job.record.queue);
    if (job.record.gang) wire.set_rank(task);
    Describe(story, wire);
    if (group.spec.has_inputs) {
      if (task >= chunk.first + chunk.inputs.size()) {
        MUSTER_ASSIGN(chunk, store.ReadInputs(id, task));
      }
      std::string& input = chunk.inputs[task - chunk.first];
      if (!group.spec.is_actions || !wire.mutable_action()->ParseFromString(input))
        wire.set_input(std::move(input));
    }
    if (story.result_bytes > 0) with_results.emplace(task, &wire);
    bytes += wire.ByteSizeLong() + story.result_bytes;
  }
  MUSTER_TRY(AddResults(store, id, with_results));
  if (task < job.record.tasks) response.set_next_task(first_number + task);
  return response;
}

}  // namespace muster::server
