#include "reapi/execution/operation.h"

#include <vector>

#include <absl/strings/str_split.h>

#include "client/text.h"

namespace muster::reapi {
namespace {

google::longrunning::Operation At(const OperationName& name, re::ExecutionStage::Value stage,
                                  const std::string& worker) {
  re::ExecuteOperationMetadata metadata;
  metadata.set_stage(stage);
  *metadata.mutable_action_digest() = blobs::ToWire(name.action);
  metadata.set_digest_function(re::DigestFunction::SHA256);
  if (!worker.empty()) metadata.mutable_partial_execution_metadata()->set_worker(worker);
  google::longrunning::Operation operation;
  operation.set_name(name.ToString());
  operation.mutable_metadata()->PackFrom(metadata);
  return operation;
}

}  // namespace

// The task is numbered as `muster tasks` has it, from 1.
std::string OperationName::ToString() const {
  return fmt::format("operations/{}/{}/{}", Number(task.job), task.task + 1, action.ToString());
}

std::optional<OperationName> OperationName::Parse(const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::MaxSplits('/', 3));
  if (parts.size() != 4 || parts[0] != "operations") return std::nullopt;
  const std::optional job = ToNumber<std::int64_t>(parts[1]);
  const std::optional task = ToNumber<TaskIndex>(parts[2]);
  const Result<blobs::BlobId> action = blobs::BlobId::Parse(parts[3]);
  if (job <= 0 || task <= 0U || !action) return std::nullopt;
  return OperationName{.task = {.job = static_cast<JobId>(*job), .task = *task - 1},
                       .action = *action};
}

Result<v1::Action> ReadAction(store::Store& store, engine::TaskId task) {
  MUSTER_ASSIGN(const store::InputChunk chunk, store.ReadInputs(task.job, task.task));
  if (v1::Action action; action.ParseFromString(chunk.inputs[task.task - chunk.first]))
    return action;
  return Fail(Code::kDamaged, "an action of job {} cannot be read", Number(task.job));
}

google::longrunning::Operation Unfinished(const OperationName& name, const std::string& worker) {
  return At(name, worker.empty() ? re::ExecutionStage::QUEUED : re::ExecutionStage::EXECUTING,
            worker);
}

google::longrunning::Operation Finished(const OperationName& name,
                                        const re::ExecuteResponse& response) {
  google::longrunning::Operation operation =
      At(name, re::ExecutionStage::COMPLETED, response.result().execution_metadata().worker());
  operation.set_done(true);
  operation.mutable_response()->PackFrom(response);
  return operation;
}

}  // namespace muster::reapi
