#include "store/codec.h"

#include <array>
#include <cstddef>

#include <google/protobuf/arena.h>

#include "muster/stored/records.pb.h"
#include "store/micros.h"
#include "store/profile_codec.h"
#include "store/seal.h"

namespace muster::store {
namespace {

// Where a small message is built with no allocation.
class Workbench {
 public:
  template <typename Message>
  Message& Make() {
    return *google::protobuf::Arena::CreateMessage<Message>(&arena_);
  }

 private:
  alignas(std::max_align_t) std::array<char, 2048> bytes_;
  google::protobuf::Arena arena_{bytes_.data(), bytes_.size()};
};

void Fill(stored::Constraints& out, const core::Constraints& constraints) {
  out.set_size(constraints.size);
  for (const auto& [key, values] : constraints.where) {
    stored::Constraints::Label& label = *out.add_where();
    label.set_key(key);
    label.mutable_values()->Assign(values.begin(), values.end());
  }
  out.set_exclusive(constraints.exclusive);
}

core::Constraints Read(const stored::Constraints& in) {
  core::Constraints constraints{.size = in.size(), .exclusive = in.exclusive()};
  for (const stored::Constraints::Label& label : in.where()) {
    constraints.where[label.key()].insert(label.values().begin(), label.values().end());
  }
  return constraints;
}

void Fill(stored::Gang& out, const core::GangRecord& gang) {
  out.set_spread(gang.rules.spread);
  out.set_same(gang.rules.same);
  out.set_starts(gang.tries.starts);
  out.set_failures(gang.tries.failures);
  out.set_losses(gang.tries.losses);
  out.set_has_started(gang.tries.has_started);
  out.set_failed_on_canary(gang.tries.failed_on_canary);
  out.set_broken_by(Number(gang.broken_by));
  out.set_cancelled(gang.cancelled);
  out.set_port(gang.port);
}

core::GangRecord Read(const stored::Gang& in) {
  return {.rules = {.spread = in.spread(), .same = in.same()},
          .tries = {.starts = in.starts(),
                    .failures = in.failures(),
                    .losses = in.losses(),
                    .has_started = in.has_started(),
                    .failed_on_canary = in.failed_on_canary()},
          .broken_by = static_cast<core::Reason>(in.broken_by()),
          .cancelled = in.cancelled(),
          .port = static_cast<std::uint16_t>(in.port())};
}

void Fill(stored::Routing& out, const core::Routing& routing) {
  out.set_deployment(routing.deployment);
  if (routing.pinned) out.set_pinned(*routing.pinned);
  out.set_pin(routing.pin);
  out.set_key(routing.key);
  out.set_is_sweep(routing.is_sweep);
  out.set_has_lines(routing.has_lines);
  out.set_first_task(routing.first_task);
}

core::Routing Read(const stored::Routing& in) {
  core::Routing routing{.deployment = in.deployment(),
                        .pin = in.pin(),
                        .key = in.key(),
                        .is_sweep = in.is_sweep(),
                        .has_lines = in.has_lines(),
                        .first_task = in.first_task()};
  if (in.has_pinned()) routing.pinned = in.pinned();
  return routing;
}

void Fill(stored::Build& out, const core::BuildRecord& build) {
  out.mutable_targets()->Assign(build.targets.begin(), build.targets.end());
  if (build.closes_at) out.set_closes_at(Micros(*build.closes_at));
  out.set_cancelled(build.cancelled);
}

core::BuildRecord Read(const stored::Build& in) {
  core::BuildRecord build{.targets = {in.targets().begin(), in.targets().end()},
                          .cancelled = in.cancelled()};
  if (in.has_closes_at()) build.closes_at = Instant(in.closes_at());
  return build;
}

}  // namespace

std::string Encode(const JobInfo& info) {
  Workbench bench;
  auto& out = bench.Make<stored::JobInfo>();
  out.set_name(info.name);
  out.set_user(info.user);
  out.set_key(info.key);
  out.set_request_id(info.request_id);
  out.mutable_tags()->insert(info.tags.begin(), info.tags.end());
  out.set_first_task(info.first_task);
  return Seal(out);
}

bool Decode(std::string_view bytes, JobInfo& info) {
  Workbench bench;
  auto& in = bench.Make<stored::JobInfo>();
  if (!Unseal(bytes, in)) return false;
  info = {.name = in.name(),
          .user = in.user(),
          .key = in.key(),
          .request_id = in.request_id(),
          .tags = {in.tags().begin(), in.tags().end()},
          .first_task = in.first_task()};
  return true;
}

std::string Encode(const core::JobRecord& record) {
  Workbench bench;
  auto& out = bench.Make<stored::JobState>();
  stored::Owner& owner = *out.mutable_owner();
  owner.set_user(record.owner.user);
  owner.mutable_groups()->Assign(record.owner.groups.begin(), record.owner.groups.end());
  owner.set_is_admin(record.owner.is_admin);
  out.set_queue(record.queue);
  out.set_leaf(record.leaf);
  out.set_priority(record.priority);
  out.set_phase(Number(record.phase));
  out.set_tasks(record.tasks);
  out.set_waiting(record.counts.waiting);
  out.set_queued(record.counts.queued);
  out.set_assigned(record.counts.assigned);
  out.set_running(record.counts.running);
  out.set_succeeded(record.counts.succeeded);
  out.set_failed(record.counts.failed);
  out.set_cancelled(record.counts.cancelled);
  out.set_events(record.events);
  out.set_submitted_at(Micros(record.submitted_at));
  out.set_finished_at(Micros(record.finished_at));
  if (record.not_before) out.set_not_before(Micros(*record.not_before));
  if (record.released_at) out.set_released_at(Micros(*record.released_at));
  for (const JobId job : record.waiting_on) out.add_waiting_on(Number(job));
  out.set_start_within(record.start_within.count());
  if (record.start_deadline) out.set_start_deadline(Micros(*record.start_deadline));
  out.set_shielded_below(Number(record.shielded_below));
  out.set_round(Number(record.round));
  out.set_handicap(record.handicap.count());
  if (record.gang) Fill(*out.mutable_gang(), *record.gang);
  if (record.build) Fill(*out.mutable_build(), *record.build);
  if (record.routing != core::Routing()) Fill(*out.mutable_routing(), record.routing);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::JobRecord& record) {
  Workbench bench;
  auto& in = bench.Make<stored::JobState>();
  if (!Unseal(bytes, in)) return false;
  record = {.owner = {.user = in.owner().user(),
                      .groups = {in.owner().groups().begin(), in.owner().groups().end()},
                      .is_admin = in.owner().is_admin()},
            .queue = in.queue(),
            .leaf = in.leaf(),
            .priority = in.priority(),
            .phase = static_cast<core::Phase>(in.phase()),
            .tasks = in.tasks(),
            .counts = {.waiting = in.waiting(),
                       .queued = in.queued(),
                       .assigned = in.assigned(),
                       .running = in.running(),
                       .succeeded = in.succeeded(),
                       .failed = in.failed(),
                       .cancelled = in.cancelled()},
            .events = in.events(),
            .submitted_at = Instant(in.submitted_at()),
            .finished_at = Instant(in.finished_at()),
            .start_within = Duration(in.start_within()),
            .shielded_below = AttemptId{in.shielded_below()},
            .round = JobId{in.round()},
            .handicap = Duration(in.handicap())};
  if (in.has_gang()) record.gang = Read(in.gang());
  if (in.has_build()) record.build = Read(in.build());
  if (in.has_routing()) record.routing = Read(in.routing());
  if (in.has_not_before()) record.not_before = Instant(in.not_before());
  if (in.has_released_at()) record.released_at = Instant(in.released_at());
  for (const std::uint64_t job : in.waiting_on()) record.waiting_on.push_back(JobId{job});
  if (in.has_start_deadline()) record.start_deadline = Instant(in.start_deadline());
  return true;
}

std::string Encode(const core::Policy& policy) {
  Workbench bench;
  auto& out = bench.Make<stored::Policy>();
  FillResources(*out.mutable_resources(), policy.resources);
  out.set_handler(policy.handler);
  out.set_time_limit(policy.time_limit.count());
  out.set_backoff(policy.backoff.count());
  out.set_retries(policy.retries);
  out.set_lost_retries(policy.lost_retries);
  out.set_once(policy.once);
  out.set_largest_input_bytes(policy.largest_input_bytes);
  out.set_untrusted(policy.untrusted);
  if (policy.constraints != core::Constraints())
    Fill(*out.mutable_constraints(), policy.constraints);
  return Seal(out);
}

bool Decode(std::string_view bytes, core::Policy& policy) {
  Workbench bench;
  auto& in = bench.Make<stored::Policy>();
  if (!Unseal(bytes, in)) return false;
  policy = {.resources = ReadResources(in.resources()),
            .handler = in.handler(),
            .time_limit = Duration(in.time_limit()),
            .backoff = Duration(in.backoff()),
            .retries = in.retries(),
            .lost_retries = in.lost_retries(),
            .once = in.once(),
            .largest_input_bytes = in.largest_input_bytes(),
            .untrusted = in.untrusted(),
            .constraints = Read(in.constraints())};
  return true;
}

std::string Encode(const Spec& spec) {
  stored::Spec out;
  out.mutable_argv()->Assign(spec.argv.begin(), spec.argv.end());
  out.mutable_env()->Assign(spec.env.begin(), spec.env.end());
  out.set_cwd(spec.cwd);
  out.set_sweep(spec.sweep);
  out.set_max_output_bytes(spec.max_output_bytes);
  out.set_grace(spec.grace.count());
  out.set_has_inputs(spec.has_inputs);
  if (!spec.upload.empty()) out.set_upload(spec.upload);
  out.mutable_fetch()->Assign(spec.fetch.begin(), spec.fetch.end());
  out.set_network(spec.network);
  out.set_is_actions(spec.is_actions);
  return Seal(out);
}

bool Decode(std::string_view bytes, Spec& spec) {
  stored::Spec in;
  if (!Unseal(bytes, in)) return false;
  spec = {.argv = {in.argv().begin(), in.argv().end()},
          .env = {in.env().begin(), in.env().end()},
          .cwd = in.cwd(),
          .sweep = in.sweep(),
          .max_output_bytes = in.max_output_bytes(),
          .grace = Duration(in.grace()),
          .has_inputs = in.has_inputs(),
          .upload = in.upload(),
          .fetch = {in.fetch().begin(), in.fetch().end()},
          .network = in.network(),
          .is_actions = in.is_actions()};
  return true;
}

std::string Encode(const std::vector<std::string>& inputs) {
  Workbench bench;
  auto& out = bench.Make<stored::Inputs>();
  out.mutable_inputs()->Assign(inputs.begin(), inputs.end());
  return Seal(out);
}

bool Decode(std::string_view bytes, std::vector<std::string>& inputs) {
  Workbench bench;
  auto& in = bench.Make<stored::Inputs>();
  if (!Unseal(bytes, in)) return false;
  inputs.assign(std::make_move_iterator(in.mutable_inputs()->begin()),
                std::make_move_iterator(in.mutable_inputs()->end()));
  return true;
}

std::string Encode(std::span<const core::TaskEvent> events) {
  Workbench bench;
  auto& all = bench.Make<stored::Events>();
  for (const core::TaskEvent& event : events) {
    stored::Events::Event& out = *all.add_events();
    out.set_kind(Number(event.kind));
    out.set_first(event.first);
    out.set_more(event.count - 1);
    out.set_state(Number(event.state));
    out.set_at(Micros(event.at));
    out.set_retry_at(Micros(event.retry_at));
    out.set_attempt(Number(event.attempt));
    out.set_worker(event.worker);
    out.set_on_canary(event.on_canary);
    const core::Outcome& outcome = event.outcome;
    out.set_reason(Number(outcome.reason));
    if (outcome.exit_code) out.set_exit_code(*outcome.exit_code);
    out.set_signal(outcome.signal);
    out.set_ran(outcome.ran.count());
    out.set_peak_memory_bytes(outcome.peak_memory_bytes);
    // Setting an empty string would allocate one, and most of these are empty.
    if (!event.version.empty()) out.set_version(event.version);
    if (!outcome.message.empty()) out.set_message(outcome.message);
    if (!outcome.result.empty()) out.set_result(outcome.result);
    if (!outcome.stdout_digest.empty()) out.set_stdout_digest(outcome.stdout_digest);
    if (!outcome.stderr_digest.empty()) out.set_stderr_digest(outcome.stderr_digest);
    if (!outcome.files.empty()) out.set_files(outcome.files);
  }
  return Seal(all);
}

bool Decode(std::string_view bytes, std::vector<core::TaskEvent>& events) {
  Workbench bench;
  auto& all = bench.Make<stored::Events>();
  if (!Unseal(bytes, all)) return false;
  events.clear();
  events.reserve(all.events_size());
  for (const stored::Events::Event& in : all.events()) {
    events.push_back(
        {.kind = static_cast<core::TaskEvent::Kind>(in.kind()),
         .first = in.first(),
         .count = in.more() + 1,
         .state = static_cast<core::TaskState>(in.state()),
         .at = Instant(in.at()),
         .retry_at = Instant(in.retry_at()),
         .attempt = AttemptId{in.attempt()},
         .worker = in.worker(),
         .outcome = {.reason = static_cast<core::Reason>(in.reason()),
                     .exit_code = in.has_exit_code() ? std::optional(in.exit_code()) : std::nullopt,
                     .signal = in.signal(),
                     .ran = Duration(in.ran()),
                     .peak_memory_bytes = in.peak_memory_bytes(),
                     .message = in.message(),
                     .result = in.result(),
                     .stdout_digest = in.stdout_digest(),
                     .stderr_digest = in.stderr_digest(),
                     .files = in.files()},
         .version = in.version(),
         .on_canary = in.on_canary()});
  }
  return true;
}

std::string Encode(const JournalEntry& entry) {
  stored::JournalEntry out;
  out.set_at(Micros(entry.at));
  out.set_action(entry.action);
  out.set_sentence(entry.sentence);
  return Seal(out);
}

bool Decode(std::string_view bytes, JournalEntry& entry) {
  stored::JournalEntry in;
  if (!Unseal(bytes, in)) return false;
  entry.at = Instant(in.at());
  entry.action = in.action();
  entry.sentence = in.sentence();
  return true;
}

std::string Encode(const TokenRow& token) {
  stored::Token out;
  out.set_id(token.id);
  out.set_secret_digest(token.secret_digest);
  out.set_user(token.user);
  out.mutable_groups()->Assign(token.groups.begin(), token.groups.end());
  out.set_role(Number(token.role));
  out.set_created_at(Micros(token.created_at));
  out.set_writes_cache(token.writes_cache);
  return Seal(out);
}

bool Decode(std::string_view bytes, TokenRow& token) {
  stored::Token in;
  if (!Unseal(bytes, in)) return false;
  token = {.id = in.id(),
           .secret_digest = in.secret_digest(),
           .user = in.user(),
           .groups = {in.groups().begin(), in.groups().end()},
           .role = static_cast<Role>(in.role()),
           .created_at = Instant(in.created_at()),
           .writes_cache = in.writes_cache()};
  return true;
}

}  // namespace muster::store
