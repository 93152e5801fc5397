#include "server/api/handlers.h"
#include "server/api/lookup.h"

namespace muster::server {

using Cause = core::Explanation::Cause;

static_assert(Number(Cause::kNotWaiting) == v1::Explanation::CAUSE_NOT_WAITING &&
              Number(Cause::kWorker) == v1::Explanation::CAUSE_WORKER);

Result<v1::Explanation> Handle(const Call& call, const v1::ExplainRequest& request) {
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  std::optional<TaskIndex> task;
  if (request.has_task()) {
    MUSTER_ASSIGN(task, FindTask(job, request.task()));
  }
  MUSTER_ASSIGN(const core::Explanation why,
                call.backend.engine.Call([&](engine::Partition& partition) {
                  return partition.Explain(job.record.id, task);
                }));
  v1::Explanation response;
  response.set_job(Number(job.record.id));
  std::string subject = fmt::format("job {}", response.job());
  if (why.task) {
    response.set_task(std::uint64_t{job.info.first_task} + *why.task);
    if (job.record.tasks > 1) subject = fmt::format("task {}:{}", response.job(), response.task());
  }
  response.set_cause(static_cast<v1::Explanation::Cause>(why.cause));
  response.set_sentence(fmt::format("{} {}", subject, why.sentence));
  response.set_fix(why.fix);
  if (why.target) {
    response.set_deployment(why.target->deployment);
    response.set_version(why.target->version);
  }
  for (const auto& [what, workers] : why.obstacles) {
    v1::Explanation::Obstacle& obstacle = *response.add_obstacles();
    obstacle.set_what(what);
    obstacle.set_workers(workers);
  }
  return response;
}

}  // namespace muster::server
