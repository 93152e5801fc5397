#include "server/api/submitting.h"

#include <algorithm>

#include "base/limits.h"
#include "base/units.h"
#include "blobs/key.h"
#include "client/glob.h"
#include "server/api/constraints.h"
#include "server/api/validate.h"

namespace muster::server {
namespace {

// A grant reads the whole chunk that holds its input.
constexpr std::size_t kFullChunkBytes = 128 * kKiB;
// What a string or a job costs beside its bytes.
constexpr std::size_t kStringOverhead = sizeof(std::string);
constexpr std::size_t kJobOverhead = 1 * kKiB;

Result<> CheckArgument(std::string_view what, std::string_view text) {
  if (text.size() > kMaxLineBytes) {
    return Fail(Code::kInvalid, "{} has {} bytes, and the limit is {}; pass it in a file", what,
                text.size(), kMaxLineBytes);
  }
  if (text.contains('\0')) {
    return Fail(Code::kInvalid, "{} has a NUL byte, which no command can be given", what);
  }
  return {};
}

// In the one way that an id is written, or empty for none.
Result<std::string> ReadUpload(const std::string& text) {
  if (text.empty()) return text;
  const Result<blobs::BlobId> id = blobs::BlobId::Parse(text);
  if (!id) return Fail(Code::kInvalid, "`upload` names no Directory: {}", id.error().message);
  if (id->size <= kMaxRecordBytes) return id->ToString();
  return Fail(Code::kInvalid, "`upload` names a Directory of {} bytes, and the limit is {}",
              id->size, kMaxRecordBytes);
}

Result<> CheckFetch(const v1::Command& command) {
  if (std::cmp_greater(command.fetch_size(), kMaxGlobs)) {
    return Fail(Code::kInvalid, "--fetch has {} globs, and the limit is {}; fetch their directory",
                command.fetch_size(), kMaxGlobs);
  }
  for (const std::string& glob : command.fetch()) MUSTER_TRY(CheckGlob(glob));
  return {};
}

Result<store::Spec> ReadCommand(const v1::Command& command) {
  if (command.argv().empty() || command.argv(0).empty()) {
    return Fail(Code::kInvalid, "the command is empty; give it after --");
  }
  if (const std::size_t bytes = command.ByteSizeLong(); bytes > kMaxSpecBytes) {
    return Fail(Code::kInvalid,
                "the command and its environment have {} bytes, and the limit is {}; "
                "pass some of it in a file",
                bytes, kMaxSpecBytes);
  }
  for (const std::string& argument : command.argv()) {
    MUSTER_TRY(CheckArgument("an argument", argument));
  }
  for (const std::string& entry : command.env()) {
    MUSTER_TRY(CheckArgument("an environment variable", entry));
    if (!entry.contains('=') || entry.starts_with('=')) {
      return Fail(Code::kInvalid, "an environment variable is not written as NAME=value");
    }
  }
  MUSTER_TRY(CheckArgument("the directory", command.cwd()));
  const std::int64_t output = command.max_output_bytes();
  if (output != 0 && (output < std::int64_t{kKiB} || output > kMaxOutputBytes)) {
    return Fail(Code::kInvalid, "--max-output is {} bytes; it must be from 1Ki to 64Gi", output);
  }
  MUSTER_ASSIGN(std::string upload, ReadUpload(command.upload()));
  MUSTER_TRY(CheckFetch(command));
  return store::Spec{.argv = {command.argv().begin(), command.argv().end()},
                     .env = {command.env().begin(), command.env().end()},
                     .cwd = command.cwd(),
                     .sweep = command.sweep(),
                     .max_output_bytes = output == 0 ? kDefaultOutputBytes : output,
                     .upload = std::move(upload),
                     .fetch = {command.fetch().begin(), command.fetch().end()},
                     .network = command.network()};
}

Result<store::Spec> ReadSpec(const v1::TaskSpec& wire) {
  if (wire.has_actions()) {
    return Fail(Code::kInvalid,
                "`actions` cannot be submitted; send each to Execute, of the Remote Execution API");
  }
  store::Spec spec{};
  if (wire.has_handler()) {
    MUSTER_TRY(CheckName("the handler's name", wire.handler()));
  } else {
    MUSTER_ASSIGN(spec, ReadCommand(wire.command()));
  }
  MUSTER_ASSIGN(spec.grace, ReadDuration("--grace", wire.has_grace_ms() ? wire.grace_ms()
                                                                        : ToMillis(kDefaultGrace)));
  return spec;
}

Result<core::Policy> ReadPolicy(const Caller& caller, const v1::TaskSpec& wire) {
  core::Policy policy{
      .handler = wire.handler(),
      .retries = wire.retries(),
      .lost_retries = wire.has_lost_retries() ? wire.lost_retries() : kDefaultLostRetries,
      .once = wire.once(),
      .untrusted = !wire.has_handler() && !caller.who.is_admin};
  if (std::max(policy.retries, policy.lost_retries) > kMaxRetries) {
    return Fail(Code::kInvalid, "a task can have at most {} retries of each kind", kMaxRetries);
  }
  if (policy.once && (wire.retries() > 0 || wire.lost_retries() > 0)) {
    return Fail(Code::kInvalid,
                "--once forbids a second start, and retries ask for one; drop either");
  }
  MUSTER_ASSIGN(policy.resources, ReadResources(wire.resources()));
  if (policy.resources.cpu_millis == 0) policy.resources.cpu_millis = 1000;
  MUSTER_TRY(CheckGpuMillis(policy.resources.gpu_millis));
  if (wire.has_constraints()) {
    MUSTER_ASSIGN(policy.constraints, ReadConstraints(wire.constraints()));
  }
  MUSTER_ASSIGN(policy.time_limit, ReadDuration("--time", wire.time_limit_ms()));
  MUSTER_ASSIGN(policy.backoff,
                ReadDuration("--backoff", wire.has_backoff_ms() ? wire.backoff_ms()
                                                                : ToMillis(kDefaultBackoff)));
  return policy;
}

Result<store::JobInfo> ReadInfo(const Caller& caller, const v1::SubmitRequest& request) {
  MUSTER_TRY(CheckText("the job's name", request.name()));
  if (IsAllDigits(request.name()) || request.name().contains(':')) {
    return Fail(Code::kInvalid,
                "the name {} would be read as an id or as JOB:TASK; add a letter, "
                "and leave out colons",
                request.name());
  }
  MUSTER_TRY(CheckText("the key", request.key()));
  MUSTER_TRY(CheckText("the request's id", request.request_id()));
  store::JobInfo info{.name = request.name(),
                      .user = caller.who.user,
                      .key = request.key(),
                      .request_id = request.request_id(),
                      .first_task = request.has_first_task() ? request.first_task() : 1};
  MUSTER_ASSIGN(info.tags, ReadLabels("tag", request.tags()));
  return info;
}

Result<core::Routing> ReadRouting(const v1::SubmitRequest& request, std::uint32_t first_task) {
  const v1::Routing& wire = request.routing();
  if (wire.has_route() && wire.route().empty()) {
    return Fail(Code::kInvalid,
                "--route is empty; give a key, or leave it out to route by job and task");
  }
  if (wire.route().size() > kMaxRouteBytes) {
    return Fail(Code::kInvalid, "--route has {} bytes; shorten it to {}", wire.route().size(),
                kMaxRouteBytes);
  }
  // A second adds nothing to a key but length, and a payload may be large.
  if (wire.route().find("{line}") != wire.route().rfind("{line}"))
    return Fail(Code::kInvalid, "--route has {line} more than once; keep one");
  MUSTER_ASSIGN(core::Target target, ReadTarget(wire.deployment(), wire.version()));
  core::Routing routing{.deployment = std::move(target.deployment),
                        .pin = wire.pin(),
                        .key = wire.route(),
                        .is_sweep = wire.sweep() || request.spec().command().sweep(),
                        .first_task = first_task};
  if (wire.has_version()) routing.pinned = std::move(target.version);
  return routing;
}

Result<> CheckTaskCount(const core::NewJob& job, std::uint64_t count) {
  if (job.gang && count > kMaxGangMembers) {
    return Fail(Code::kInvalid, "a gang can have at most {} members; use fewer, larger ones",
                kMaxGangMembers);
  }
  if (count <= kMaxTasksPerJob) return {};
  return Fail(Code::kInvalid, "a job can have at most {} tasks; split it", kMaxTasksPerJob);
}

Result<> CheckInput(const core::Policy& policy, const std::string& input, TaskIndex task) {
  if (policy.handler.empty()) {
    if (CheckArgument("", input)) return {};
    return CheckArgument(fmt::format("line {}", task + 1), input);
  }
  if (input.size() <= kMaxPayloadBytes) return {};
  return Fail(Code::kInvalid,
              "payload {} has {} bytes, and the limit is {}; pass a reference to it", task + 1,
              input.size(), kMaxPayloadBytes);
}

Result<core::KeyHash> HashKey(const core::Routing& routing, const std::string& line,
                              TaskIndex task) {
  const std::string key = core::KeyOf(routing, JobId{}, task, line);
  if (!key.empty()) return core::HashOf(key);
  return Fail(Code::kInvalid,
              "line {} is empty, and so is its key; remove the line, or put more than {{line}} in "
              "--route",
              task + 1);
}

Result<> TakeInputs(v1::SubmitRequest& request, engine::Submission& submission) {
  if (request.inputs().empty()) return {};
  if (submission.job.groups.size() > 1) {
    return Fail(Code::kInvalid, "the members of this gang differ, so it takes no inputs");
  }
  core::NewGroup& group = submission.job.groups.back();
  if (!std::exchange(submission.specs.back().has_inputs, true)) group.count = 0;
  MUSTER_TRY(CheckTaskCount(submission.job, std::uint64_t{group.count} + request.inputs_size()));
  core::Routing& routing = submission.job.routing;
  routing.has_lines = routing.is_sweep;
  const bool keys_need_lines = core::KeysNeedLines(routing);

  std::size_t chunk_bytes = kFullChunkBytes;
  for (std::string& input : *request.mutable_inputs()) {
    MUSTER_TRY(CheckInput(group.policy, input, group.count));
    if (keys_need_lines) {
      MUSTER_ASSIGN(submission.job.key_hashes.emplace_back(), HashKey(routing, input, group.count));
    }
    if (chunk_bytes >= kFullChunkBytes) {
      submission.inputs.push_back({.first = group.count});
      chunk_bytes = 0;
    }
    chunk_bytes += input.size() + kStringOverhead;
    group.policy.largest_input_bytes =
        std::max(group.policy.largest_input_bytes, static_cast<std::uint32_t>(input.size()));
    submission.inputs.back().inputs.push_back(std::move(input));
    ++group.count;
  }
  return {};
}

Result<> AddGroup(const Caller& caller, const v1::TaskSpec& spec, std::uint32_t count,
                  engine::Submission& submission) {
  core::NewGroup& group = submission.job.groups.emplace_back();
  group.count = std::max(count, 1U);
  MUSTER_ASSIGN(submission.specs.emplace_back(), ReadSpec(spec));
  MUSTER_ASSIGN(group.policy, ReadPolicy(caller, spec));
  if (const std::string& upload = submission.specs.back().upload; !upload.empty())
    submission.job.footprint = {{.key = blobs::KeyOf(*blobs::BlobId::Parse(upload)), .bytes = 1}};
  return {};
}

Result<> AddMembers(const Caller& caller, const v1::SubmitRequest& request,
                    engine::Submission& submission) {
  if (!request.has_gang() || request.has_spec() || request.count() > 0 ||
      !request.inputs().empty()) {
    return Fail(Code::kInvalid,
                "`members` needs `gang`, and takes the place of `spec`, `count` and `inputs`");
  }
  if (std::cmp_greater(request.members_size(), kMaxEntries)) {
    return Fail(Code::kInvalid,
                "a gang can have at most {} kinds of member; give those that are alike a count",
                kMaxEntries);
  }
  std::uint64_t size = 0;
  for (const v1::Members& members : request.members()) {
    MUSTER_TRY(AddGroup(caller, members.spec(), members.count(), submission));
    // Whoever fetches sees only the first member's globs, and holds every worker to them.
    if (submission.specs.back().fetch != submission.specs.front().fetch)
      return Fail(Code::kInvalid, "the members of a gang differ in `fetch`; give all the same");
    size += submission.job.groups.back().count;
  }
  return CheckTaskCount(submission.job, size);
}

Result<> TakeTasks(const Caller& caller, v1::SubmitRequest& request,
                   engine::Submission& submission) {
  if (request.has_gang()) {
    MUSTER_ASSIGN(submission.job.gang, ReadGangRules(request.gang()));
  }
  if (!request.members().empty()) return AddMembers(caller, request, submission);
  if (request.count() > 0 && !request.inputs().empty()) {
    return Fail(Code::kInvalid, "the job has both a count and inputs; give only one");
  }
  MUSTER_TRY(CheckTaskCount(submission.job, request.count()));
  MUSTER_TRY(AddGroup(caller, request.spec(), request.count(), submission));
  return TakeInputs(request, submission);
}

}  // namespace

std::string MisfitWarning(const core::Explanation& misfit, bool is_untrusted) {
  std::string text = fmt::format("the job {}; it waits until that changes", misfit.sentence);
  if (!misfit.fix.empty()) text += ". " + misfit.fix;
  if (is_untrusted && !text.contains("--trust-users")) {
    text +=
        ". The command of a user who is not an administrator needs a worker with "
        "--run-as USER, --sandbox or --trust-users";
  }
  return text;
}

Result<engine::Submission> ReadSubmission(const Caller& caller, v1::SubmitRequest& request) {
  engine::Submission submission;
  core::NewJob& job = submission.job;
  MUSTER_ASSIGN(submission.info, ReadInfo(caller, request));
  MUSTER_TRY(CheckText("the queue's name", request.queue()));
  MUSTER_ASSIGN(job.delay, ReadDuration("--in", request.delay_ms()));
  MUSTER_ASSIGN(job.start_within, ReadDuration("--start-within", request.start_within_ms()));
  MUSTER_ASSIGN(job.routing, ReadRouting(request, submission.info.first_task));
  job.owner = caller.who;
  job.queue = request.queue();
  job.priority = request.priority();

  if (std::cmp_greater(request.after_size(), kMaxDependencies)) {
    return Fail(Code::kInvalid, "a job can wait on at most {} others", kMaxDependencies);
  }
  for (const std::string& reference : request.after()) {
    MUSTER_ASSIGN(const std::optional<JobId> id, ReadJobId(reference));
    if (id) {
      job.after.push_back({.job = *id});
    } else {
      submission.after_names.push_back(reference);
    }
  }
  MUSTER_TRY(TakeTasks(caller, request, submission));
  return submission;
}

Result<engine::Submission> ReadAction(const core::Owner& owner, v1::SubmitRequest& request) {
  const Caller caller{.who = owner};
  MUSTER_TRY(CheckText("the instance name", request.queue()));
  engine::Submission action{
      .job = {.owner = owner, .queue = request.queue(), .priority = request.priority()},
      .specs = {{.max_output_bytes = kDefaultOutputBytes,
                 .grace = FromMillis(request.spec().grace_ms()),
                 .has_inputs = true,
                 .is_actions = true}},
      .inputs = {{.inputs = {std::move(*request.mutable_inputs(0))}}}};
  MUSTER_ASSIGN(action.info, ReadInfo(caller, request));
  MUSTER_ASSIGN(action.job.routing, ReadRouting(request, action.info.first_task));
  MUSTER_ASSIGN(action.job.groups.emplace_back().policy, ReadPolicy(caller, request.spec()));
  return action;
}

std::size_t Weigh(const engine::Submission& submission) {
  std::size_t bytes = kJobOverhead;
  const auto add = [&](const std::vector<std::string>& strings) {
    for (const std::string& text : strings) bytes += text.size() + kStringOverhead;
  };
  for (const store::InputChunk& chunk : submission.inputs) add(chunk.inputs);
  for (const store::Spec& spec : submission.specs) {
    add(spec.argv);
    add(spec.env);
    add(spec.fetch);
  }
  return bytes;
}

v1::SubmitResponse Acknowledge(const engine::Accepted& accepted) {
  v1::SubmitResponse response;
  response.set_job(Number(accepted.id));
  // To its client, the repeat of a request that went unanswered is the first submission.
  response.set_existing(accepted.novelty == engine::Accepted::Novelty::kRepeatedKey);
  response.set_tasks(accepted.tasks);
  response.set_queue(accepted.placement.queue);
  if (!accepted.placement.warning.empty()) response.add_warnings(accepted.placement.warning);
  if (accepted.misfit)
    response.add_warnings(MisfitWarning(*accepted.misfit, accepted.is_untrusted));
  return response;
}

Upload::~Upload() {
  if (!submission_ || !submission_->job.reserved_id) return;
  engine_.Post(engine::MakeCommand(
      [draft = *submission_->job.reserved_id](engine::Partition& partition) -> Result<> {
        partition.DropDraft(draft);
        return {};
      },
      [](const Result<>&) {}));  // If that fails, the reload drops it.
}

Result<> Upload::Add(v1::SubmitRequest& part) {
  MUSTER_TRY(caller_.CheckNotRevoked());
  if (!submission_) {
    MUSTER_ASSIGN(submission_, ReadSubmission(caller_, part));
    return {};
  }
  MUSTER_TRY(StorePending(*submission_));
  return TakeInputs(part, *submission_);
}

Result<> Upload::StorePending(engine::Submission& submission) {
  const std::size_t bytes = Weigh(submission);
  if (bytes < kFullMessageBytes) return {};
  return engine_.Call(
      [&](engine::Partition& partition) -> Result<> {
        std::vector<store::InputChunk> inputs = std::exchange(submission.inputs, {});
        std::optional<JobId>& draft = submission.job.reserved_id;
        if (!draft && !is_repeat_) {
          MUSTER_ASSIGN(const auto repeat, partition.FindRepeat(submission.info));
          is_repeat_ = repeat.has_value();
        }
        if (is_repeat_) return {};
        if (!draft) draft = partition.OpenDraft();
        return partition.AddToDraft(*draft, submission, std::move(inputs));
      },
      bytes);
}

Result<v1::SubmitResponse> Upload::Finish() {
  MUSTER_CHECK(submission_.has_value());
  engine::Submission& submission = *submission_;
  const auto submit = [&](engine::Partition& partition) -> Result<engine::Accepted> {
    if (is_repeat_ && !partition.FindRepeat(submission.info).value_or(std::nullopt)) {
      return Fail(Code::kUnavailable, "the job with this key expired meanwhile; submit again");
    }
    return partition.Submit(std::move(submission));
  };
  MUSTER_ASSIGN(const engine::Accepted accepted, engine_.Call(submit, Weigh(submission)));
  submission_.reset();
  return Acknowledge(accepted);
}

}  // namespace muster::server
