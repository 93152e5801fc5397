#include "client/submission.h"

#include "base/limits.h"
#include "base/request_id.h"
#include "client/text.h"

namespace muster::client {
namespace {

Result<> CheckText(std::string_view what, std::string_view text) {
  if (text.empty() || IsUtf8(text)) return {};
  return Fail(Code::kInvalid, "the {} '{}' is not UTF-8", what, Printable(text));
}

Result<> CheckText(const v1::TaskSpec& spec) {
  MUSTER_TRY(CheckText("handler", spec.handler()));
  MUSTER_TRY(CheckText("size", spec.constraints().size()));
  for (const auto& [name, amount] : spec.resources().named()) {
    MUSTER_TRY(CheckText("resource", name));
  }
  for (const auto& [name, value] : spec.constraints().where()) {
    MUSTER_TRY(CheckText("label", fmt::format("{}={}", name, value)));
  }
  return {};
}

}  // namespace

Result<> PrepareSubmission(v1::SubmitRequest& job) {
  MUSTER_TRY(CheckText("name", job.name()));
  MUSTER_TRY(CheckText("queue", job.queue()));
  MUSTER_TRY(CheckText("key", job.key()));
  MUSTER_TRY(CheckText("request id", job.request_id()));
  MUSTER_TRY(CheckText("label", job.gang().same()));
  MUSTER_TRY(CheckText("deployment", job.routing().deployment()));
  MUSTER_TRY(CheckText("version", job.routing().version()));
  for (const std::string& other : job.after()) MUSTER_TRY(CheckText("dependency", other));
  for (const auto& [name, value] : job.tags()) {
    MUSTER_TRY(CheckText("tag", fmt::format("{}={}", name, value)));
  }
  MUSTER_TRY(CheckText(job.spec()));
  std::size_t spec_bytes = job.spec().ByteSizeLong();
  for (const v1::Members& members : job.members()) {
    MUSTER_TRY(CheckText(members.spec()));
    spec_bytes += members.spec().ByteSizeLong();
  }
  if (spec_bytes > kMaxSpecBytes) {
    return Fail(Code::kInvalid, "the command and its environment are over {} MiB",
                kMaxSpecBytes / kMiB);
  }
  if (job.key().empty() && job.request_id().empty()) job.set_request_id(NewRequestId());
  return {};
}

bool FitsOneMessage(const v1::SubmitRequest& job) {
  return job.ByteSizeLong() <= kMaxMessageBytes - kKiB;
}

}  // namespace muster::client
