#include "cli/export.h"

#include <algorithm>

#include "base/words.h"
#include "cli/console.h"
#include "cli/formats/job_view.h"
#include "cli/formats/workload_view.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

// Of its last attempt. Nothing for a task that has not ended, or that never started.
std::optional<Duration> RunTime(const v1::Task& task) {
  if (!HasEnded(task.state()) || task.history().empty()) return std::nullopt;
  return Duration(task.history().rbegin()->outcome().run_us());
}

}  // namespace

Result<> Export::Add(const google::protobuf::RepeatedPtrField<v1::Job>& jobs) {
  if (!std::exchange(has_begun_, true) && !context_.json) {
    MUSTER_TRY(Print(CsvLine(WorkloadHeadings())));
  }
  for (const v1::Job& job : jobs) {
    const Result<> added = job.has_gang() ? AddGang(job) : AddTasks(job);
    // A job that is not found has expired since it was listed.
    if (added || added.error().code == Code::kNotFound) continue;
    if (added.error().code != Code::kPermissionDenied) return added;
    ++forbidden_jobs_;
  }
  return {};
}

Result<> Export::AddTasks(const v1::Job& job) {
  return ForEachTaskPage(client_, job.id(), {}, [&](const TaskPage& page) {
    std::string lines;
    for (const v1::Task& task : page) {
      const std::string id =
          job.tasks() > 1 ? fmt::format("{}:{}", job.id(), task.task()) : std::to_string(job.id());
      if (const std::optional<Duration> run = RunTime(task)) {
        lines += Line(job, id, *run);
      } else {
        ++tasks_not_run_;
      }
    }
    return Print(lines);
  });
}

Result<> Export::AddGang(const v1::Job& job) {
  std::optional<Duration> longest;
  MUSTER_TRY(ForEachTaskPage(client_, job.id(), {}, [&](const TaskPage& page) -> Result<> {
    for (const v1::Task& member : page) longest = std::max(longest, RunTime(member));
    return {};
  }));
  if (!longest || !HasEnded(job.state())) {
    tasks_not_run_ += job.tasks();
    return {};
  }
  if (job.needs_size() > 1) ++mixed_gangs_;
  return Print(Line(job, std::to_string(job.id()), *longest));
}

std::string Export::Line(const v1::Job& job, const std::string& id, Duration run) {
  if (!first_submitted_ms_) first_submitted_ms_ = job.submitted_unix_ms();
  // The server's clock may have been set back since.
  const Duration submit =
      std::max(FromMillis(job.submitted_unix_ms() - *first_submitted_ms_), Duration(0));
  const Row row = WorkloadRow(job, id, submit, run);
  if (!context_.json) return CsvLine(row);
  Json object = Json::Object();
  for (auto cell = row.begin(); const std::string& heading : WorkloadHeadings()) {
    object.Add(heading, *cell++);
  }
  return object.Line();
}

int Export::Finish() const {
  if (tasks_not_run_ > 0) {
    Remark("left out {} with no run time: not ended, or never started",
           Counted(tasks_not_run_, "task"));
  }
  if (forbidden_jobs_ > 0) {
    Remark("left out {} of other users; an administrator can export them",
           Counted(forbidden_jobs_, "job"));
  }
  if (mixed_gangs_ > 0) {
    Remark("warning: in {} the members differ, and all were given the commonest shape",
           Counted(mixed_gangs_, "gang"));
  }
  return kExitDone;
}

}  // namespace muster::cli
