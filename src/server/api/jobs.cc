#include <algorithm>

#include <fmt/format.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "base/words.h"
#include "client/wire.h"
#include "server/access/job_rights.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/submitting.h"
#include "server/api/validate.h"
#include "store/loading.h"

namespace muster::server {
namespace {

constexpr std::size_t kJobsPerPage = 1000;
constexpr Duration kLongestWait = std::chrono::minutes(1);

Result<store::JobRow> AwaitEnd(const Call& call, JobId id, Duration wait) {
  const MonoTime deadline = MonoNow() + std::min(wait, kLongestWait);
  NewsWait news(call.backend.watchers, id, NewsWait::Of::kEnd);
  while (true) {
    MUSTER_TRY(call.caller.CheckNotRevoked());
    MUSTER_ASSIGN(store::JobRow job, FindJob(call.backend.store, id));
    const Duration left = deadline - MonoNow();
    if (job.record.phase == core::Phase::kDone || left <= Duration(0) || call.is_abandoned())
      return job;
    news.Wait(std::min(left, kAbandonCheck));
  }
}

Result<> Describe(store::Store& store, const store::JobRow& job, v1::Job& wire) {
  ToWire(job, wire);
  if (job.record.build) {
    MUSTER_ASSIGN(const store::GroupRow first, store.ReadGroup(job.record.id, 0));
    ToWire(first.record, *wire.add_needs());
    return {};
  }
  MUSTER_ASSIGN(const std::vector<core::GroupRecord> groups, store.ReadGroups(job.record.id));
  for (const core::GroupRecord& group : groups) ToWire(group, *wire.add_needs());
  return {};
}

// From a caller who does not control the job.
void HideKeys(v1::Job& wire) {
  wire.clear_key();
  wire.mutable_routing()->clear_route();
}

// A parent queue matches all that is below it.
bool Matches(const store::JobRow& job, const v1::ListJobsRequest& request,
             const std::string& queue) {
  const auto has_tag = [&](const auto& tag) {
    const auto found = job.info.tags.find(tag.first);
    return found != job.info.tags.end() && found->second == tag.second;
  };
  return (request.name().empty() || request.name() == job.info.name) &&
         (request.user().empty() || request.user() == job.info.user) &&
         (request.states().empty() ||
          std::ranges::count(request.states(), StateOfJob(job.record)) > 0) &&
         core::IsWithin(job.record.queue, queue) &&
         std::all_of(request.tags().begin(), request.tags().end(), has_tag);
}

Result<core::RetryChoice> ReadRetryChoice(const v1::RetryRequest& request) {
  if (!request.failed() && !request.cancelled()) {
    return Fail(Code::kInvalid, "say which tasks to retry: --failed, --cancelled or both");
  }
  MUSTER_TRY(CheckAmount("the CPU, in thousandths,", request.cpu_millis()));
  MUSTER_TRY(CheckAmount("the memory", request.memory_bytes()));
  MUSTER_TRY(CheckAmount("the GPUs, in thousandths,", request.gpu_millis()));
  MUSTER_TRY(CheckGpuMillis(request.gpu_millis()));
  MUSTER_TRY(CheckNamedAmounts(request.named()));
  core::RetryChoice choice{.failed = request.failed(), .cancelled = request.cancelled()};
  if (request.has_gpu_millis()) choice.gpu_millis = request.gpu_millis();
  for (const auto& [name, amount] : request.named()) {
    if (client::IsGpuName(name)) {
      choice.gpu_millis = std::max(choice.gpu_millis.value_or(0), amount * kWholeGpu);
    } else {
      choice.named[name] = amount;
    }
  }
  if (request.cpu_millis() > 0) choice.cpu_millis = request.cpu_millis();
  if (request.has_memory_bytes()) choice.memory_bytes = request.memory_bytes();
  if (request.has_time_limit_ms()) {
    MUSTER_ASSIGN(choice.time_limit, ReadDuration("--time", request.time_limit_ms()));
  }
  return choice;
}

// ", with memory 4Gi", or nothing.
std::string ChangesOf(const core::RetryChoice& choice) {
  std::vector<std::string> changes;
  if (choice.cpu_millis) changes.push_back("cpu " + FormatCpu(*choice.cpu_millis));
  if (choice.memory_bytes) changes.push_back("memory " + FormatBytes(*choice.memory_bytes));
  if (choice.gpu_millis) changes.push_back("gpu " + FormatCpu(*choice.gpu_millis));
  for (const auto& [name, amount] : choice.named)
    changes.push_back(fmt::format("{} {}", name, amount));
  if (choice.time_limit) changes.push_back("time " + FormatDuration(*choice.time_limit));
  return changes.empty() ? "" : fmt::format(", with {}", fmt::join(changes, ", "));
}

}  // namespace

Result<v1::SubmitResponse> Handle(const Call& call, const v1::SubmitRequest& request) {
  Upload upload(call.backend.engine, call.caller);
  v1::SubmitRequest whole = request;
  MUSTER_TRY(upload.Add(whole));
  return upload.Finish();
}

Result<v1::Job> Handle(const Call& call, const v1::GetJobRequest& request) {
  MUSTER_ASSIGN(const Duration wait, ReadDuration("the wait", request.wait_ms()));
  MUSTER_ASSIGN(store::JobRow job, FindJob(call.backend.store, call.caller, request.job()));
  if (wait > Duration(0) && job.record.phase != core::Phase::kDone) {
    MUSTER_ASSIGN(job, AwaitEnd(call, job.record.id, wait));
  }
  v1::Job response;
  MUSTER_TRY(Describe(call.backend.store, job, response));
  MUSTER_ASSIGN(const bool controls, JobRights(call.backend.store, call.caller).Controls(job));
  if (controls) {
    MUSTER_ASSIGN(const store::GroupRow group, call.backend.store.ReadGroup(job.record.id, 0));
    ToWire(group.record.policy, group.spec, *response.mutable_spec());
  } else {
    HideKeys(response);
  }
  return response;
}

Result<v1::ListJobsResponse> Handle(const Call& call, const v1::ListJobsRequest& request) {
  MUSTER_ASSIGN(const std::string queue, ReadQueueFilter(request.queue()));
  const std::size_t limit = request.limit() == 0 ? kJobsPerPage : request.limit();
  MUSTER_ASSIGN(const std::vector<store::JobRow> jobs,
                call.backend.store.ScanJobs({.after = JobId{request.cursor()},
                                             .newest_first = request.newest_first(),
                                             .unfinished_only = request.unfinished_only(),
                                             .limit = kJobsPerPage}));
  v1::ListJobsResponse response;
  JobRights rights(call.backend.store, call.caller);
  std::size_t bytes = 0;
  for (const store::JobRow& job : jobs) {
    response.set_next_cursor(Number(job.record.id));
    if (!Matches(job, request, queue)) continue;
    v1::Job& wire = *response.add_jobs();
    MUSTER_TRY(Describe(call.backend.store, job, wire));
    MUSTER_ASSIGN(const bool controls, rights.Controls(job));
    if (!controls) HideKeys(wire);
    bytes += wire.ByteSizeLong();
    if (std::cmp_equal(response.jobs_size(), limit) || bytes >= kFullMessageBytes) return response;
  }
  if (jobs.size() < kJobsPerPage) response.clear_next_cursor();
  return response;
}

Result<v1::CancelResponse> Handle(const Call& call, const v1::CancelRequest& request) {
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  std::optional<TaskIndex> task;
  if (request.has_task()) {
    MUSTER_ASSIGN(task, FindTask(job, request.task()));
  }
  const auto cancel = [&](engine::Partition& partition) -> Result<core::Cancellation> {
    MUSTER_ASSIGN(const core::Cancellation done, partition.Cancel(job.record.id, task));
    if (done.cancelled + done.stopping == 0) return done;
    const std::string what =
        task ? fmt::format("is cancelled in part: task {}", request.task())
             : "is cancelled, with " + Counted(done.cancelled + done.stopping, "unfinished task");
    partition.Record(call.Deed(store::Subject::kJob, NameOf(job.record.id), "cancelled", what));
    return done;
  };
  MUSTER_ASSIGN(const core::Cancellation cancellation, call.backend.engine.Call(cancel));
  v1::CancelResponse response;
  response.set_job(Number(job.record.id));
  response.set_cancelled(cancellation.cancelled);
  response.set_stopping(cancellation.stopping);
  return response;
}

Result<v1::RetryResponse> Handle(const Call& call, const v1::RetryRequest& request) {
  MUSTER_ASSIGN(const core::RetryChoice choice, ReadRetryChoice(request));
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  v1::RetryResponse response;
  response.set_job(Number(job.record.id));
  const core::TaskCounts& counts = job.record.counts;
  if ((choice.failed ? counts.failed : 0) + (choice.cancelled ? counts.cancelled : 0) == 0)
    return response;

  std::optional<core::StoredJob> history;
  if (job.record.phase == core::Phase::kDone) {
    if (auto loaded = store::LoadJob(call.backend.store, job.record.id))
      history = *std::move(loaded);
  }
  std::optional<core::Explanation> misfit;
  const auto retry = [&](engine::Partition& partition) -> Result<std::uint32_t> {
    if (history) {
      MUSTER_TRY(partition.Offer(*std::move(history)));
    }
    MUSTER_ASSIGN(const std::uint32_t count, partition.Retry(job.record.id, choice));
    if (count == 0) return count;
    misfit = partition.core().FindMisfit(job.record.id);
    partition.Record(
        call.Deed(store::Subject::kJob, NameOf(job.record.id), "retried",
                  fmt::format("is retried: {}{}", Counted(count, "task"), ChangesOf(choice))));
    return count;
  };
  MUSTER_ASSIGN(const std::uint32_t retried,
                call.backend.engine.Call(retry, request.ByteSizeLong()));
  response.set_retried(retried);
  if (misfit) {
    // The retry stands even if this cannot be read.
    const auto group = call.backend.store.ReadGroup(job.record.id, misfit->task.value_or(0));
    response.add_warnings(MisfitWarning(*misfit, group && group->record.policy.untrusted));
  }
  return response;
}

}  // namespace muster::server
