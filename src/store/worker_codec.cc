#include <google/protobuf/arena.h>

#include "store/codec.h"
#include "store/micros.h"
#include "store/profile_codec.h"
#include "store/seal.h"

namespace muster::store {
namespace {

bool Follows(const core::AttemptRecord& earlier, const core::AttemptRecord& later) {
  return Number(later.id) == Number(earlier.id) + 1 && later.job == earlier.job &&
         later.task == earlier.task + 1 && later.status == earlier.status &&
         later.resources == earlier.resources && later.cards == earlier.cards &&
         later.since == earlier.since;
}

}  // namespace

void FillResources(stored::Resources& out, const Resources& resources) {
  out.set_cpu_millis(resources.cpu_millis);
  out.set_memory_bytes(resources.memory_bytes);
  out.set_gpu_millis(resources.gpu_millis);
  for (const auto& [name, amount] : resources.named) {
    out.add_names(name);
    out.add_amounts(amount);
  }
}

Resources ReadResources(const stored::Resources& in) {
  Resources resources{.cpu_millis = in.cpu_millis(),
                      .memory_bytes = in.memory_bytes(),
                      .gpu_millis = in.gpu_millis()};
  for (int i = 0; i < in.names_size(); ++i) resources.Set(in.names(i), in.amounts().at(i));
  return resources;
}

void FillProfile(stored::Worker& out, const core::WorkerProfile& profile) {
  out.set_name(profile.name);
  out.set_node(profile.node);
  out.set_incarnation(profile.incarnation);
  FillResources(*out.mutable_capacity(), profile.capacity);
  out.mutable_labels()->insert(profile.labels.begin(), profile.labels.end());
  out.set_runs_commands(profile.runs_commands);
  out.mutable_handlers()->Assign(profile.handlers.begin(), profile.handlers.end());
  out.set_memory_enforcement(profile.memory_enforcement);
  out.set_takes_users(profile.takes_users);
  out.set_size(profile.size);
  out.set_generation(profile.generation);
  out.set_address(profile.address);
  out.set_deployment(profile.target.deployment);
  out.set_version(profile.target.version);
  if (!profile.fleet.empty()) out.set_fleet(profile.fleet);
}

core::WorkerProfile ReadProfile(const stored::Worker& in) {
  return {.name = in.name(),
          .node = in.node(),
          .incarnation = in.incarnation(),
          .capacity = ReadResources(in.capacity()),
          .labels = {in.labels().begin(), in.labels().end()},
          .runs_commands = in.runs_commands(),
          .handlers = {in.handlers().begin(), in.handlers().end()},
          .memory_enforcement = in.memory_enforcement(),
          .takes_users = in.takes_users(),
          .size = in.size(),
          .generation = in.generation(),
          .address = in.address(),
          .target = {.deployment = in.deployment(), .version = in.version()},
          .fleet = in.fleet()};
}

std::string Encode(const core::WorkerRecord& record) {
  const auto& [profile, status, attempts] = record;
  google::protobuf::Arena arena;
  auto& out = *google::protobuf::Arena::CreateMessage<stored::Worker>(&arena);
  FillProfile(out, *profile);
  out.set_connection(status.connection);
  out.set_disabled(status.disabled);
  out.set_retiring(status.retiring);
  out.set_faults(status.faults);
  if (!status.fault.empty()) out.set_fault(status.fault);
  if (status.drain_deadline) out.set_drain_deadline(Micros(*status.drain_deadline));
  if (status.lost_at) out.set_lost_at(Micros(*status.lost_at));
  if (status.disabled_until) out.set_disabled_until(Micros(*status.disabled_until));

  const core::AttemptRecord origin;
  for (std::size_t first = 0, end = 1; first < attempts.size(); first = end++) {
    while (end < attempts.size() && Follows(attempts[end - 1], attempts[end])) ++end;
    const core::AttemptRecord& attempt = attempts[first];
    stored::Worker::Attempts& alike = *out.add_attempts();
    const core::AttemptRecord& before = first == 0 ? origin : attempts[first - 1];
    alike.set_id_step(static_cast<std::int64_t>(Number(attempt.id) - Number(before.id)));
    alike.set_job_step(static_cast<std::int64_t>(Number(attempt.job) - Number(before.job)));
    alike.set_first_task(attempt.task);
    alike.set_more(static_cast<std::uint32_t>(end - first - 1));
    if (attempt.resources != before.resources)
      FillResources(*alike.mutable_resources(), attempt.resources);
    alike.set_has_slot(attempt.status.has_slot);
    alike.set_had_slot(attempt.status.had_slot);
    alike.set_started(attempt.status.started);
    alike.set_stop(Number(attempt.status.stop));
    alike.set_cards(attempt.cards);
    alike.set_since_step((attempt.since - before.since).count());
  }
  return Seal(out);
}

bool Decode(std::string_view bytes, core::WorkerRecord& record) {
  stored::Worker in;
  if (!Unseal(bytes, in)) return false;
  record = {.profile = ReadProfile(in),
            .status = {.connection = in.connection(),
                       .disabled = in.disabled(),
                       .retiring = in.retiring(),
                       .faults = in.faults(),
                       .fault = in.fault()}};
  if (in.has_drain_deadline()) record.status.drain_deadline = Instant(in.drain_deadline());
  if (in.has_lost_at()) record.status.lost_at = Instant(in.lost_at());
  if (in.has_disabled_until()) record.status.disabled_until = Instant(in.disabled_until());
  core::AttemptRecord last;
  for (const stored::Worker::Attempts& alike : in.attempts()) {
    last = {.id = AttemptId{Number(last.id) + alike.id_step()},
            .job = JobId{Number(last.job) + alike.job_step()},
            .task = alike.first_task(),
            .resources = alike.has_resources() ? ReadResources(alike.resources()) : last.resources,
            .status = {.has_slot = alike.has_slot(),
                       .had_slot = alike.had_slot(),
                       .started = alike.started(),
                       .stop = static_cast<core::StopCause>(alike.stop())},
            .cards = alike.cards(),
            .since = last.since + Duration(alike.since_step())};
    record.attempts.push_back(last);
    for (std::uint32_t i = 0; i < alike.more(); ++i) {
      TakeNext(last.id);
      ++last.task;
      record.attempts.push_back(last);
    }
  }
  return true;
}

std::string Encode(const std::vector<core::Cordon>& cordons) {
  stored::Cordons all;
  for (const core::Cordon& cordon : cordons) {
    stored::Cordons::Cordon& out = *all.add_cordons();
    out.mutable_labels()->insert(cordon.labels.begin(), cordon.labels.end());
    if (cordon.until) out.set_until(Micros(*cordon.until));
  }
  return Seal(all);
}

bool Decode(std::string_view bytes, std::vector<core::Cordon>& cordons) {
  stored::Cordons all;
  if (!Unseal(bytes, all)) return false;
  cordons.clear();
  for (const stored::Cordons::Cordon& in : all.cordons()) {
    cordons.push_back({.labels = {in.labels().begin(), in.labels().end()}});
    if (in.has_until()) cordons.back().until = Instant(in.until());
  }
  return true;
}

}  // namespace muster::store
