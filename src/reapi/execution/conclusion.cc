#include "reapi/execution/conclusion.h"

#include <csignal>

#include "base/limits.h"
#include "reapi/action_cache.h"
#include "reapi/execution/inputs.h"
#include "reapi/status.h"

namespace muster::reapi {
namespace {

using blobs::BlobId;
using core::Reason;

// A log goes with its job, and a result may be cached for longer, so the cache needs its own copy.
Result<re::Digest> CopyLog(Yard& yard, blobs::LogId log, const std::string& hash) {
  log.digest = hash;
  if (hash.empty()) return blobs::ToWire(BlobId::Of(""));
  MUSTER_ASSIGN(const std::uint64_t size, yard.logs.Size(log));
  const BlobId id{.hash = hash, .size = static_cast<std::int64_t>(size)};
  MUSTER_ASSIGN(const std::vector<BlobId> missing, yard.cache.FindMissing({&id, 1}));
  if (missing.empty()) return blobs::ToWire(id);
  MUSTER_ASSIGN(const auto writer, yard.cache.OpenWriter(id));
  for (std::uint64_t offset = 0; offset < size; offset += kMiB) {
    MUSTER_ASSIGN(const std::string piece, yard.logs.Read(log, offset, kMiB));
    MUSTER_TRY(writer->Append(piece));
  }
  MUSTER_TRY(writer->Commit());
  return blobs::ToWire(id);
}

// For a command that ran, however it ended.
Result<re::ActionResult> ReadResult(Yard& yard, const blobs::LogId& logs,
                                    const core::TaskEvent& end) {
  const core::Outcome& outcome = end.outcome;
  re::ActionResult result;
  if (!outcome.files.empty()) {
    MUSTER_ASSIGN(const BlobId files, BlobId::Parse(outcome.files));
    MUSTER_TRY(ReadRecord(yard.cache, files, "an ActionResult", result));
  }
  result.set_exit_code(
      outcome.exit_code.value_or(128 + (outcome.signal != 0 ? outcome.signal : SIGKILL)));
  result.mutable_execution_metadata()->set_worker(end.worker);
  MUSTER_ASSIGN(*result.mutable_stdout_digest(), CopyLog(yard, logs, outcome.stdout_digest));
  MUSTER_ASSIGN(*result.mutable_stderr_digest(), CopyLog(yard, logs, outcome.stderr_digest));
  MUSTER_ASSIGN(const bool is_whole, RenewOutputs(yard.cache, result));
  if (!is_whole) return Fail(Code::kNotFound, "an output is gone");
  return result;
}

// If that was for want of blobs, the client can put it right.
google::rpc::Status WhyNotStarted(Yard& yard, const v1::Action& action, const Error& otherwise) {
  const Result<BlobId> root = BlobId::Parse(action.input_root());
  const Result<BlobId> command = BlobId::Parse(action.command());
  if (!root || !command) return ToRpcStatus(otherwise);
  std::vector<BlobId> missing = SurveyInputs(yard.cache, *root).value_or(Survey()).missing;
  if (!yard.cache.FindMissing({&*command, 1}).value_or(std::vector<BlobId>()).empty())
    missing.push_back(*command);
  return missing.empty() ? ToRpcStatus(otherwise) : MissingStatus(missing);
}

// Nothing if the command ran to an end of its own, which is no error even if it failed.
std::optional<Error> ErrorOf(const core::TaskEvent& end) {
  const core::Outcome& outcome = end.outcome;
  if (end.state == core::TaskState::kCancelled)
    return Error{.code = Code::kCancelled, .message = "the action was cancelled"};
  switch (outcome.reason) {
    case Reason::kNone:
    case Reason::kExit:
      // Otherwise the command ran, and its worker would not or could not send what it made.
      if (outcome.exit_code && !outcome.files.empty()) return std::nullopt;
      return Error{
          .code = Code::kConflict,
          .message = outcome.message.empty() ? "the worker reported no result" : outcome.message};
    case Reason::kSignal:
    case Reason::kOutOfMemory: return std::nullopt;
    case Reason::kTimeout:
      return Error{.code = Code::kTimedOut, .message = "the action ran past its timeout"};
    case Reason::kStartFailed: return Error{.code = Code::kInvalid, .message = outcome.message};
    case Reason::kNotStartedInTime:
      return Error{.code = Code::kConflict, .message = outcome.message};
    default:
      return Error{.code = Code::kInternal,
                   .message = "the action has used up its tries; at the last, " + outcome.message};
  }
}

}  // namespace

re::ExecuteResponse Conclude(Yard& yard, const std::string& partition, const OperationName& name,
                             const v1::Action& action, const core::TaskEvent& end) {
  re::ExecuteResponse response;
  const std::optional<Error> error = ErrorOf(end);
  if (error) {
    *response.mutable_status() = end.outcome.reason == Reason::kStartFailed
                                     ? WhyNotStarted(yard, action, *error)
                                     : ToRpcStatus(*error);
  }
  if (!error || error->code == Code::kTimedOut) {
    const blobs::LogId logs{.partition = partition, .job = name.task.job};
    if (Result<re::ActionResult> result = ReadResult(yard, logs, end)) {
      *response.mutable_result() = *std::move(result);
    } else if (result.error().code == Code::kNotFound) {
      *response.mutable_status() =
          ToRpcStatus({.code = Code::kExhausted,
                       .message = "the action's outputs were evicted before they could be "
                                  "returned; raise the server's --max-blobs"});
    } else {
      *response.mutable_status() = ToRpcStatus(result.error());
    }
  }
  if (error || end.state != core::TaskState::kSucceeded) {
    std::string message =
        fmt::format("Muster task {}:{}", Number(name.task.job), name.task.task + 1);
    if (!end.worker.empty()) message += ", on worker " + end.worker;
    if (!error && !end.outcome.message.empty()) message += ": " + end.outcome.message;
    response.set_message(std::move(message));
  }
  return response;
}

bool IsWorthCaching(const v1::Action& action, const core::TaskEvent& end,
                    const re::ExecuteResponse& response) {
  return !action.do_not_cache() && !end.on_canary && response.status().code() == 0 &&
         response.result().exit_code() == 0;
}

}  // namespace muster::reapi
