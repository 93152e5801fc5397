#include "server/api/lookup.h"

#include <charconv>

#include "server/access/job_rights.h"
#include "server/api/validate.h"
#include "store/loading.h"

namespace muster::server {

Result<std::optional<JobId>> ReadJobId(const std::string& job) {
  MUSTER_TRY(CheckName("the job's id or name", job));
  if (const std::size_t colon = job.find(':'); colon != std::string::npos) {
    const std::string task = job.substr(colon + 1);
    if (!IsAllDigits(task))
      return Fail(Code::kInvalid, "'{}' is not the number of one task; write JOB or JOB:TASK",
                  task);
    return Fail(Code::kInvalid, "this command takes a whole job, not JOB:TASK; leave out :{}",
                task);
  }
  if (!IsAllDigits(job)) return std::nullopt;
  std::int64_t id = 0;
  if (std::from_chars(job.data(), job.data() + job.size(), id).ec != std::errc()) {
    return Fail(Code::kNotFound, "there is no job {}; no id is that large", job);
  }
  return static_cast<JobId>(id);
}

Result<store::JobRow> FindJob(store::Store& store, const Caller& caller, const std::string& job) {
  MUSTER_ASSIGN(std::optional<JobId> id, ReadJobId(job));
  if (!id) {
    MUSTER_ASSIGN(id, store.FindByName(caller.who.user, job));
  }
  if (!id) return store::NoSuchJob(job);
  return FindJob(store, *id);
}

Result<store::JobRow> FindJob(store::Store& store, JobId id) {
  MUSTER_ASSIGN(std::optional<store::JobRow> row, store.FindJob(id));
  if (!row) return store::NoSuchJob(id);
  return *std::move(row);
}

Result<store::JobRow> FindControlledJob(store::Store& store, const Caller& caller,
                                        const std::string& job) {
  MUSTER_ASSIGN(store::JobRow row, FindJob(store, caller, job));
  MUSTER_TRY(JobRights(store, caller).Require(row));
  return row;
}

Result<TaskIndex> FindTask(const store::JobRow& job, std::uint64_t number) {
  const std::uint64_t first = job.info.first_task;
  if (number >= first && number - first < job.record.tasks)
    return static_cast<TaskIndex>(number - first);
  return Fail(Code::kNotFound, "job {} has no task {}; its tasks are {} to {}",
              Number(job.record.id), number, first, first + job.record.tasks - 1);
}

}  // namespace muster::server
