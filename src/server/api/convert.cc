#include "server/api/convert.h"

#include <absl/strings/str_join.h>

#include "client/wire.h"

namespace muster::server {
namespace {

static_assert(Number(core::TaskState::kWaiting) == v1::TASK_STATE_WAITING &&
              Number(core::TaskState::kCancelled) == v1::TASK_STATE_CANCELLED);
static_assert(Number(core::Reason::kExit) == v1::REASON_EXIT &&
              Number(core::Reason::kGang) == v1::REASON_GANG);
static_assert(Number(core::WorkerState::kIdle) == v1::WORKER_STATE_IDLE &&
              Number(core::WorkerState::kLost) == v1::WORKER_STATE_LOST);

void Fill(const core::Constraints& constraints, v1::Constraints& wire) {
  wire.set_size(constraints.size);
  for (const auto& [key, values] : constraints.where) {
    (*wire.mutable_where())[key] = absl::StrJoin(values, "|");
  }
  wire.set_exclusive(constraints.exclusive);
}

void Fill(const core::Routing& routing, v1::Routing& wire) {
  wire.set_deployment(routing.deployment);
  if (routing.pinned) wire.set_version(*routing.pinned);
  if (!routing.key.empty()) wire.set_route(routing.key);
  wire.set_pin(routing.pin);
  wire.set_sweep(routing.is_sweep);
}

void Fill(const core::Cordon& cordon, v1::LabelRule& wire) {
  wire.mutable_labels()->insert(cordon.labels.begin(), cordon.labels.end());
  wire.set_until_unix_ms(ToUnixMillis(cordon.until.value_or(WallTime())));
}

void Fill(const core::Demand& demand, v1::Demand& wire) {
  client::ToWire(demand.capacity, *wire.mutable_capacity());
  wire.set_size(demand.size);
  wire.set_generation(demand.generation);
  wire.mutable_labels()->insert(demand.labels.begin(), demand.labels.end());
  wire.set_workers(demand.workers);
  wire.set_tasks(demand.tasks);
  client::ToWire(demand.resources, *wire.mutable_resources());
  wire.set_deployment(demand.target.deployment);
  wire.set_version(demand.target.version);
}

}  // namespace

void ToWire(const core::Outcome& outcome, v1::Outcome& wire) {
  wire.set_reason(static_cast<v1::Reason>(outcome.reason));
  if (outcome.exit_code) wire.set_exit_code(*outcome.exit_code);
  wire.set_signal(outcome.signal);
  wire.set_run_us(outcome.ran.count());
  wire.set_peak_memory_bytes(outcome.peak_memory_bytes);
  // Setting an empty string would allocate one, and most of these are empty.
  if (!outcome.message.empty()) wire.set_message(outcome.message);
  if (!outcome.result.empty()) wire.set_result(outcome.result);
  if (!outcome.stdout_digest.empty()) wire.set_stdout_digest(outcome.stdout_digest);
  if (!outcome.stderr_digest.empty()) wire.set_stderr_digest(outcome.stderr_digest);
  if (!outcome.files.empty()) wire.set_files(outcome.files);
}

void ToWire(const core::Policy& policy, const store::Spec& spec, v1::TaskSpec& wire) {
  if (spec.is_actions) {
    wire.mutable_actions();
  } else if (policy.handler.empty()) {
    v1::Command& command = *wire.mutable_command();
    command.mutable_argv()->Assign(spec.argv.begin(), spec.argv.end());
    command.mutable_env()->Assign(spec.env.begin(), spec.env.end());
    command.set_cwd(spec.cwd);
    command.set_sweep(spec.sweep);
    command.set_max_output_bytes(spec.max_output_bytes);
    if (!spec.upload.empty()) command.set_upload(spec.upload);
    command.mutable_fetch()->Assign(spec.fetch.begin(), spec.fetch.end());
    command.set_network(spec.network);
  } else {
    wire.set_handler(policy.handler);
  }
  client::ToWire(policy.resources, *wire.mutable_resources());
  wire.set_time_limit_ms(ToMillis(policy.time_limit));
  wire.set_grace_ms(ToMillis(spec.grace));
  wire.set_retries(policy.retries);
  wire.set_lost_retries(policy.lost_retries);
  wire.set_backoff_ms(ToMillis(policy.backoff));
  wire.set_once(policy.once);
  if (policy.constraints != core::Constraints())
    Fill(policy.constraints, *wire.mutable_constraints());
}

void ToWire(const core::GroupRecord& group, v1::Needs& wire) {
  wire.set_tasks(group.count);
  client::ToWire(group.policy.resources, *wire.mutable_resources());
  Fill(group.policy.constraints, *wire.mutable_constraints());
  wire.set_time_limit_ms(ToMillis(group.policy.time_limit));
}

v1::TaskState StateOfJob(const core::JobRecord& job) {
  const core::TaskCounts& counts = job.counts;
  if (job.build && job.build->closes_at) return v1::TASK_STATE_RUNNING;
  if (counts.running > 0) return v1::TASK_STATE_RUNNING;
  if (counts.assigned > 0) return v1::TASK_STATE_ASSIGNED;
  if (counts.queued > 0) return v1::TASK_STATE_QUEUED;
  if (counts.waiting > 0) return v1::TASK_STATE_WAITING;
  if (counts.cancelled > 0) return v1::TASK_STATE_CANCELLED;
  return counts.failed > 0 ? v1::TASK_STATE_FAILED : v1::TASK_STATE_SUCCEEDED;
}

void ToWire(const core::TaskCounts& counts, v1::TaskCounts& wire) {
  wire.set_waiting(counts.waiting);
  wire.set_queued(counts.queued);
  wire.set_assigned(counts.assigned);
  wire.set_running(counts.running);
  wire.set_succeeded(counts.succeeded);
  wire.set_failed(counts.failed);
  wire.set_cancelled(counts.cancelled);
}

void ToWire(const store::JobRow& job, v1::Job& wire) {
  const auto& [record, info] = job;
  wire.set_id(Number(record.id));
  wire.set_name(info.name);
  wire.set_user(info.user);
  wire.set_queue(record.queue);
  wire.set_priority(record.priority);
  wire.set_state(StateOfJob(record));
  wire.set_tasks(record.tasks);
  wire.set_first_task(info.first_task);
  wire.set_submitted_unix_ms(ToUnixMillis(record.submitted_at));
  wire.set_finished_unix_ms(ToUnixMillis(record.finished_at));
  wire.set_key(info.key);
  wire.mutable_tags()->insert(info.tags.begin(), info.tags.end());
  for (const JobId id : record.waiting_on) wire.add_waiting_on(Number(id));
  wire.set_not_before_unix_ms(ToUnixMillis(record.not_before.value_or(WallTime())));
  wire.set_start_within_ms(ToMillis(record.start_within));
  Fill(record.routing, *wire.mutable_routing());
  if (record.build) {
    const std::vector<std::string>& targets = record.build->targets;
    wire.mutable_build()->mutable_targets()->Assign(targets.begin(), targets.end());
  }
  if (record.gang) {
    wire.mutable_gang()->set_spread(record.gang->rules.spread);
    wire.mutable_gang()->set_same(record.gang->rules.same);
  }

  ToWire(record.counts, *wire.mutable_counts());
}

void ToWire(const core::WorkerView& worker, v1::Worker& wire) {
  const core::WorkerProfile& profile = worker.profile;
  wire.set_name(profile.name);
  wire.set_node(profile.node);
  wire.set_state(static_cast<v1::WorkerState>(worker.state));
  wire.set_connected(worker.connected);
  client::ToWire(profile.capacity, *wire.mutable_capacity());
  client::ToWire(worker.used, *wire.mutable_used());
  wire.set_running(worker.with_slot);
  wire.set_prefetched(worker.prefetched);
  wire.mutable_labels()->insert(profile.labels.begin(), profile.labels.end());
  wire.set_runs_commands(profile.runs_commands);
  wire.mutable_handlers()->Assign(profile.handlers.begin(), profile.handlers.end());
  wire.set_memory_enforcement(profile.memory_enforcement);
  wire.set_takes_users(profile.takes_users);
  wire.set_size(profile.size);
  wire.set_generation(profile.generation);
  wire.set_address(profile.address);
  wire.set_deployment(profile.target.deployment);
  wire.set_version(profile.target.version);
  wire.set_fleet(profile.fleet);
  wire.set_retiring(worker.retiring);
  wire.set_fault(worker.fault);
  wire.set_disabled_until_unix_ms(ToUnixMillis(worker.disabled_until.value_or(WallTime())));
  if (worker.cordon) Fill(*worker.cordon, *wire.mutable_disabled_by());
  for (const core::Occupant& occupant : worker.occupants) {
    v1::Occupant& out = *wire.add_occupants();
    out.set_job(Number(occupant.job));
    out.set_queue(occupant.queue);
    out.set_user(occupant.user);
    out.set_tasks(occupant.tasks);
    client::ToWire(occupant.resources, *out.mutable_resources());
  }
}

void ToWire(const core::PoolView& pool, v1::Overview& wire) {
  wire.set_registered(pool.registered);
  wire.set_idle(pool.idle);
  wire.set_assigned(pool.assigned);
  wire.set_busy(pool.busy);
  wire.set_disabled(pool.disabled);
  wire.set_lost(pool.lost);
  for (const core::Demand& demand : pool.demand) Fill(demand, *wire.add_demand());
  for (const core::Cordon& cordon : pool.cordons) Fill(cordon, *wire.add_label_rules());
}

void ToWire(const core::Ramp& ramp, v1::Ramp& wire) {
  wire.set_current(ramp.current);
  if (ramp.ramping) wire.set_ramping(*ramp.ramping);
  wire.set_percent(ramp.percent.value);
}

void ToWire(const Error& error, v1::SessionResponse::Refusal& wire) {
  wire.set_code(Number(error.code));
  wire.set_message(client::ToMessageText(error.message));
  wire.set_retry_after_ms(error.retry_after.count());
}

}  // namespace muster::server
