#include "core/explain/stranded.h"

#include <algorithm>
#include <set>

#include "base/units.h"
#include "core/explain/explain.h"

namespace muster::core {
namespace {

using namespace std::chrono_literals;

// Of the things that the task asks for: "at most cpu 8, mem 32Gi; pool=a, b".
std::string OnOffer(const Roster& roster, const Shape& task) {
  Resources most;
  std::map<std::string, std::set<std::string>> values;
  for (const auto& [kind, members] : roster.index().classes()) {
    most += Beyond(kind.capacity, most);
    for (const auto& [key, value] : kind.labels) values[key].insert(value);
  }
  std::string text = "at most " + Describe(most);
  for (const auto& [key, wanted] : task.constraints.where) {
    const std::set<std::string>& offered = values[key];
    text += offered.empty()
                ? "; no label " + key
                : fmt::format("; {}={}", key, FirstFew({offered.begin(), offered.end()}));
  }
  return text;
}

std::vector<TaskIndex> PendingOf(const Job& job, ShapeId shape) {
  std::vector<TaskIndex> tasks;
  for (const Group& group : job.groups) {
    for (const TaskRange range : group.pending.Within(group.tasks)) {
      for (TaskIndex task = range.first; task < range.end; ++task) {
        if (job.ShapeOf(task) == shape) tasks.push_back(task);
      }
    }
  }
  return tasks;
}

}  // namespace

MonoTime Stranded::NextReview() const {
  return parts_.jobs.open_builds().empty() ? MonoTime::max() : next_review_;
}

void Stranded::Review() {
  if (parts_.now.mono < NextReview()) return;
  next_review_ = parts_.now.mono + std::clamp<Duration>(parts_.config.action_wait / 4, 10ms, 1s);
  Since still;
  // Stored workers that have yet to come back may be just the ones.
  for (const JobId id :
       parts_.roster.IsInGrace() ? absl::btree_set<JobId>() : parts_.jobs.open_builds()) {
    Job& job = parts_.jobs[id];
    std::set<ShapeId> shapes;
    for (const Group& group : job.groups) {
      if (!group.pending.empty())
        shapes.insert(group.route->shapes.begin(), group.route->shapes.end());
    }
    for (const ShapeId shape : shapes) Review(job, shape, still);
  }
  since_ = std::move(still);
}

void Stranded::Review(Job& job, ShapeId shape, Since& still) {
  if (job.leaf == nullptr) return;
  const std::optional<Explanation> misfit = FindMisfit(parts_, job, shape);
  const std::vector<TaskIndex> tasks = misfit ? PendingOf(job, shape) : std::vector<TaskIndex>();
  if (tasks.empty()) return;
  const Since::key_type key(job.record.id, shape);
  const MonoTime since = since_.try_emplace(key, parts_.now.mono).first->second;
  // A canary that has no worker is given time to be withdrawn, which sends its tasks elsewhere.
  Duration wait = parts_.config.action_wait;
  if (parts_.deployments.IsCanary(parts_.shapes[shape].target))
    wait += parts_.config.canary_patience;
  if (parts_.now.mono - since < wait) {
    still.emplace(key, since);
    return;
  }
  std::string message =
      fmt::format("after {} the action still {}", FormatDuration(wait), misfit->sentence);
  if (misfit->cause == Explanation::Cause::kNoFit && !parts_.roster.index().classes().empty())
    message += ". On offer: " + OnOffer(parts_.roster, parts_.shapes[shape]);
  if (!misfit->fix.empty()) message += ". " + misfit->fix;
  for (const TaskIndex task : tasks) {
    parts_.jobs.Close(job, Only(task), TaskState::kFailed,
                      {.reason = Reason::kNotStartedInTime, .message = message});
  }
}

}  // namespace muster::core
