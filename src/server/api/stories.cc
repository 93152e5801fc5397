#include "server/api/stories.h"

#include <algorithm>

namespace muster::server {
namespace {

using core::TaskEvent;
using core::TaskState;

void Tell(Story& story, const TaskEvent& event) {
  const bool is_final = core::IsFinal(event.state);
  story.state = is_final ? event.state : TaskState::kWaiting;
  story.outcome = is_final ? event.outcome : core::Outcome();
  if (event.kind == TaskEvent::Kind::kReopened) ++story.run;
  if (event.kind != TaskEvent::Kind::kAttemptEnded) return;
  story.attempts.push_back({.id = event.attempt,
                            .run = story.run,
                            .worker = event.worker,
                            .version = event.version,
                            .state = is_final ? event.state : TaskState::kFailed,
                            .outcome = event.outcome,
                            .started_at = event.at - event.outcome.ran,
                            .finished_at = event.at});
}

}  // namespace

Result<std::vector<Story>> ReadStories(store::Store& store, const core::JobView& view,
                                       core::TaskRange tasks) {
  std::vector<Story> stories(tasks.size());
  MUSTER_TRY(
      store.VisitEventsOf(view.record.id, tasks, [&](std::uint64_t ordinal, TaskEvent& event) {
        if (ordinal >= view.record.events) return false;
        const std::size_t result_bytes = std::exchange(event.outcome.result, {}).size();
        const TaskIndex end = std::min(tasks.end, event.first + event.count);
        for (TaskIndex task = std::max(tasks.first, event.first); task < end; ++task) {
          Tell(stories[task - tasks.first], event);
          stories[task - tasks.first].result_bytes = result_bytes;
        }
        return true;
      }));
  for (const core::TaskRange range : view.queued) {
    for (TaskIndex task = range.first; task < range.end; ++task) {
      stories[task - tasks.first].state = TaskState::kQueued;
    }
  }
  for (const core::JobView::Attempt& attempt : view.attempts) {
    Story& story = stories[attempt.task - tasks.first];
    story.state = attempt.started ? TaskState::kRunning : TaskState::kAssigned;
    story.attempts.push_back({.id = attempt.id,
                              .run = story.run,
                              .worker = attempt.worker,
                              .version = attempt.version,
                              .state = story.state,
                              .started_at = attempt.since});
  }
  return stories;
}

}  // namespace muster::server
