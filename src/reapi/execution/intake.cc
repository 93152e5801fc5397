#include "reapi/execution/intake.h"

#include <algorithm>
#include <limits>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "blobs/digest.h"
#include "client/text.h"
#include "reapi/execution/inputs.h"
#include "reapi/execution/platform.h"
#include "reapi/status.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;

// Long enough for a test's wrapper to write its report.
constexpr Duration kGrace = std::chrono::seconds(2);

// What a client says of itself is only shown, so it is made fit for that rather than refused.
std::string AsLabel(const std::string& bytes) {
  std::string text = Printable(bytes.substr(0, kMaxNameBytes));
  text.resize(std::min(text.size(), kMaxNameBytes));
  text.resize(text.size() - UnfinishedCharacter(text));
  return text;
}

std::string JobNameOf(const re::RequestMetadata& metadata) {
  const std::string tool = AsLabel(metadata.tool_details().tool_name());
  return tool.empty() || !absl::ascii_isalpha(tool.front()) || tool.contains(':') ? "build" : tool;
}

// Please gives its target as the action's id.
std::string TargetOf(const re::RequestMetadata& metadata) {
  const bool id_is_target = metadata.target_id().empty() && metadata.action_id().starts_with("//");
  return AsLabel(id_is_target ? metadata.action_id() : metadata.target_id());
}

Result<Duration> ReadTimeout(const re::Action& action, const Options& options) {
  const google::protobuf::Duration& wire = action.timeout();
  if (wire.seconds() < 0 || wire.nanos() < 0)
    return Fail(Code::kInvalid, "the action's timeout is negative");
  const std::chrono::seconds whole(std::min(wire.seconds(), 2 * ToMillis(kMaxDuration) / 1000));
  const Duration timeout =
      whole + std::chrono::ceil<std::chrono::milliseconds>(std::chrono::nanoseconds(wire.nanos()));
  if (timeout == Duration(0)) return std::min(options.action_time, options.max_action_time);
  if (timeout <= options.max_action_time) return timeout;
  return Fail(Code::kInvalid,
              "the action's timeout of {} is over {}; shorten it, or raise the server's "
              "--max-action-time",
              FormatDuration(timeout), FormatDuration(options.max_action_time));
}

// An invocation is one job, unless its actions differ in what only a whole job can have. A client
// that names no invocation is known by its connection.
std::string BuildKeyOf(const Asker& asker, const v1::SubmitRequest& request) {
  const std::string& invocation = asker.metadata.tool_invocation_id();
  v1::SubmitRequest key;
  key.add_inputs(invocation.empty() ? asker.peer : invocation);
  key.set_queue(request.queue());
  key.set_priority(request.priority());
  *key.mutable_routing() = request.routing();
  return "build-" + blobs::DigestOf(key.SerializeAsString());
}

class Intake {
 public:
  Intake(Yard& yard, const Asker& asker, const re::ExecuteRequest& request)
      : yard_(yard), asker_(asker), request_(request) {}

  // It gives up, with no error, once it has found that blobs are missing.
  Result<> Run(const BlobId& id) {
    MUSTER_TRY(Read(id, "the Action", action_));
    if (!missing.empty()) return {};
    if (!action_.has_command_digest() || !action_.has_input_root_digest())
      return Fail(Code::kInvalid, "the Action needs both a command and an input root");
    Pins::Roots roots{.action = id};
    MUSTER_ASSIGN(roots.command, blobs::FromWire(action_.command_digest()));
    MUSTER_ASSIGN(roots.inputs, blobs::FromWire(action_.input_root_digest()));
    prepared.pin = yard_.pins.Hold(roots);

    MUSTER_TRY(Read(roots.command, "the Command", command_));
    MUSTER_ASSIGN(Survey survey, SurveyInputs(yard_.cache, roots.inputs));
    std::ranges::move(survey.missing, std::back_inserter(missing));
    if (!missing.empty()) return {};
    MUSTER_TRY(blobs::CheckCommand(command_));
    MUSTER_TRY(Submit(roots));
    prepared.submission.job.footprint = std::move(survey.footprint);
    return {};
  }

  Prepared prepared;
  std::vector<BlobId> missing;

 private:
  Result<> Read(const BlobId& id, std::string_view what, google::protobuf::MessageLite& record) {
    Result<> read = ReadRecord(yard_.cache, id, what, record);
    if (read || read.error().code != Code::kNotFound) return read;
    missing.push_back(id);
    return {};
  }

  Result<> Submit(const Pins::Roots& roots) {
    v1::Action& action = prepared.action;
    action.set_digest(roots.action.ToString());
    action.set_command(roots.command.ToString());
    action.set_input_root(roots.inputs.ToString());
    action.set_do_not_cache(action_.do_not_cache());
    action.set_target(TargetOf(asker_.metadata));
    action.set_mnemonic(AsLabel(asker_.metadata.action_mnemonic()));
    action.set_queued_unix_us(WallNow().time_since_epoch().count());

    v1::SubmitRequest job;
    job.set_name(JobNameOf(asker_.metadata));
    job.set_queue(absl::StrReplaceAll(request_.instance_name(), {{"/", "."}}));
    // The two orders are opposite, and the lowest number has no negative.
    job.set_priority(-std::max(request_.execution_policy().priority(),
                               -std::numeric_limits<std::int32_t>::max()));
    if (const std::string invocation = asker_.Invocation(); !invocation.empty())
      (*job.mutable_tags())[kInvocationTag] = invocation;
    MUSTER_ASSIGN(const Duration timeout, ReadTimeout(action_, yard_.options));
    job.mutable_spec()->set_time_limit_ms(ToMillis(timeout));
    job.mutable_spec()->set_grace_ms(ToMillis(kGrace));
    const bool has_own = !action_.platform().properties().empty();
    MUSTER_TRY(ReadPlatform(has_own ? action_.platform() : command_.platform(),
                            yard_.options.label_defaults, job, action));
    job.set_request_id(BuildKeyOf(asker_, job));
    job.add_inputs(action.SerializeAsString());

    MUSTER_ASSIGN(prepared.submission, yard_.options.read_submission(asker_.visitor.who, job));
    prepared.submission.job.build_target = action.target();
    return {};
  }

  Yard& yard_;
  const Asker& asker_;
  const re::ExecuteRequest& request_;
  re::Action action_;
  re::Command command_;
};

}  // namespace

std::string Asker::Invocation() const { return AsLabel(metadata.tool_invocation_id()); }

std::expected<Prepared, google::rpc::Status> Prepare(Yard& yard, const Asker& asker,
                                                     const BlobId& action,
                                                     const re::ExecuteRequest& request) {
  Intake intake(yard, asker, request);
  if (const Result<> taken = intake.Run(action); !taken)
    return std::unexpected(ToRpcStatus(taken.error()));
  if (!intake.missing.empty()) return std::unexpected(MissingStatus(intake.missing));
  return std::move(intake.prepared);
}

}  // namespace muster::reapi
