#include "server/workers/reports.h"

#include <algorithm>

#include "base/limits.h"
#include "base/units.h"
#include "blobs/digest.h"
#include "blobs/key.h"
#include "client/wire.h"
#include "server/api/validate.h"
#include "server/workers/addresses.h"

namespace muster::server {
namespace {

std::vector<AttemptId> ReadIds(const google::protobuf::RepeatedField<std::uint64_t>& wire) {
  std::vector<AttemptId> ids;
  ids.reserve(wire.size());
  for (const std::uint64_t id : wire) ids.push_back(AttemptId{id});
  return ids;
}

Result<core::Hello> ReadHello(const v1::Hello& wire) {
  MUSTER_TRY(CheckName("the worker's name", wire.name()));
  MUSTER_TRY(CheckText("the worker's node", wire.node()));
  MUSTER_TRY(CheckText("the worker's memory enforcement", wire.memory_enforcement()));
  MUSTER_TRY(CheckText("the worker's size", wire.size()));
  MUSTER_TRY(CheckText("the worker's generation", wire.generation()));
  MUSTER_TRY(CheckText("the worker's fleet", wire.fleet()));
  MUSTER_TRY(CheckAddress(wire.address()));
  if (wire.incarnation() == 0 || wire.connection() == 0) {
    return Fail(Code::kInvalid, "a hello needs an incarnation and a connection that are not 0");
  }
  if (std::cmp_greater(wire.handlers_size(), kMaxHandlers)) {
    return Fail(Code::kInvalid, "a worker can serve at most {} handlers", kMaxHandlers);
  }
  for (const std::string& handler : wire.handlers()) {
    MUSTER_TRY(CheckName("a handler's name", handler));
  }
  if (!wire.runs_commands() && wire.handlers().empty()) {
    return Fail(Code::kInvalid, "the worker neither runs commands nor serves a handler");
  }
  core::Hello hello{.profile = {.name = wire.name(),
                                .node = wire.node().empty() ? wire.name() : wire.node(),
                                .incarnation = wire.incarnation(),
                                .runs_commands = wire.runs_commands(),
                                .handlers = {wire.handlers().begin(), wire.handlers().end()},
                                .memory_enforcement = wire.memory_enforcement(),
                                .takes_users = wire.takes_users(),
                                .size = wire.size(),
                                .generation = wire.generation(),
                                .address = wire.address(),
                                .fleet = wire.fleet()},
                    .connection = wire.connection(),
                    .held = ReadIds(wire.held())};
  MUSTER_ASSIGN(hello.profile.target, ReadTarget(wire.deployment(), wire.version()));
  MUSTER_ASSIGN(hello.profile.labels, ReadLabels("label", wire.labels()));
  MUSTER_ASSIGN(hello.profile.capacity, ReadResources(wire.capacity()));
  if (hello.profile.capacity.cpu_millis == 0) {
    return Fail(Code::kInvalid, "the worker offers no CPU, so no task could run; raise --cpu");
  }
  const std::int64_t gpus = hello.profile.capacity.gpu_millis;
  if (gpus % kWholeGpu != 0 || gpus > kMaxGpus * kWholeGpu) {
    return Fail(Code::kInvalid, "the worker offers {} GPUs; offer whole cards, and at most {}",
                FormatCpu(gpus), kMaxGpus);
  }
  return hello;
}

// A bad outcome fails its task, not the stream: the worker would only send it again.
core::Outcome ReadOutcome(v1::Outcome& wire) {
  const auto digest = [](const std::string& text) { return blobs::IsDigest(text) ? text : ""; };
  const bool is_workers_to_give =
      wire.reason() >= v1::REASON_UNSPECIFIED && wire.reason() <= v1::REASON_WORKER_LOST;
  core::Outcome outcome{
      .reason = is_workers_to_give ? static_cast<core::Reason>(wire.reason()) : core::Reason::kExit,
      .signal = wire.signal(),
      .ran = std::clamp(Duration(wire.run_us()), Duration(0), kMaxDuration),
      .peak_memory_bytes = std::max<std::int64_t>(wire.peak_memory_bytes(), 0),
      .stdout_digest = digest(wire.stdout_digest()),
      .stderr_digest = digest(wire.stderr_digest())};
  if (wire.has_exit_code()) outcome.exit_code = wire.exit_code();
  if (!wire.files().empty() && blobs::BlobId::Parse(wire.files())) outcome.files = wire.files();
  if (!wire.message().empty()) outcome.message = client::ToMessageText(wire.message());
  if (wire.result().size() > kMaxResultBytes) {
    outcome.reason = core::Reason::kExit;
    outcome.message =
        fmt::format("the result has {} bytes, and the limit is {}; return a reference to it",
                    wire.result().size(), kMaxResultBytes);
  } else if (outcome.reason == core::Reason::kNone && !wire.result().empty()) {
    outcome.result = std::move(*wire.mutable_result());
  }
  return outcome;
}

std::vector<core::BlobKey> ReadKept(const v1::Report& report) {
  std::vector<core::BlobKey> keys;
  for (const std::string& text : report.kept()) {
    const Result<blobs::BlobId> id = blobs::BlobId::Parse(text);
    if (id && keys.size() < core::kFootprintSize) keys.push_back(blobs::KeyOf(*id));
  }
  return keys;
}

}  // namespace

Result<core::Sync> ReadSync(v1::WorkerMessage& message, bool is_first) {
  if (message.has_hello() != is_first) {
    return Fail(Code::kInvalid, "the first message of a stream, and no other, must be a hello");
  }
  core::Sync sync{.sequence = message.sequence(),
                  .started = ReadIds(message.started()),
                  .given_back = ReadIds(message.given_back()),
                  .prefetch = std::min(message.prefetch(), kMaxPrefetch),
                  .leaving = message.leaving()};
  if (is_first) {
    MUSTER_ASSIGN(sync.hello, ReadHello(message.hello()));
  }
  sync.finished.reserve(message.finished_size());
  for (v1::Report& report : *message.mutable_finished()) {
    if (report.stopped()) report.mutable_outcome()->clear_result();
    sync.finished.push_back({.attempt = AttemptId{report.attempt()},
                             .outcome = ReadOutcome(*report.mutable_outcome()),
                             .stopped = report.stopped(),
                             .kept = ReadKept(report)});
  }
  return sync;
}

}  // namespace muster::server
