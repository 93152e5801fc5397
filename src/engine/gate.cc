#include "engine/gate.h"

#include <algorithm>
#include <span>

#include "base/limits.h"

namespace muster::engine {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kFullBatchBytes = 4 * kMiB;
constexpr std::size_t kFullBatchCommands = 4096;
constexpr std::size_t kWorthSealingBytes = 256 * kKiB;
constexpr std::size_t kManyJobs = 64;
constexpr Duration kFirstBackoff = 50ms;
constexpr Duration kLongestBackoff = 2s;
// The wall clock can jump past a deadline, so no wait for one is longer than this.
constexpr Duration kLongestWait = 1s;

std::unexpected<Error> OutcomeUnknown(const Error& cause) {
  return Fail(Code::kUnavailable, "the outcome is unknown, as a commit failed: {}", cause.message);
}

bool IsNewWork(const CommandPtr& command) { return command->new_work_bytes.has_value(); }

}  // namespace

Result<> Gate::Load(Now now) {
  MUSTER_ASSIGN(partition_, Partition::Load(store_, config_, now));
  next_seal_ = now.mono;
  return {};
}

void Gate::Unload() {
  partition_.reset();
  committing_.reset();
}

void Gate::Apply(CommandPtr command, Now now) {
  if (!partition_) {
    // New work is refused for the real reason. The rest should wait and ask again.
    Error refusal = fault_;
    if (!command->new_work_bytes && refusal.code != Code::kDamaged)
      refusal.code = Code::kUnavailable;
    command->Release(std::unexpected(std::move(refusal)));
    return;
  }
  partition_->core().SetTime(now);
  command->Apply(*partition_);
  filling_bytes_ += command->new_work_bytes.value_or(0);
  filling_.push_back(std::move(command));
  next_seal_ = now.mono;
}

bool Gate::IsFull() const {
  return filling_bytes_ >= kFullBatchBytes || filling_.size() >= kFullBatchCommands;
}

bool Gate::IsWorthSealing() const { return !committing_ && filling_bytes_ >= kWorthSealingBytes; }

MonoTime Gate::NextSeal() const { return committing_ ? MonoTime::max() : next_seal_; }

std::optional<Batch> Gate::Seal(Now now) {
  MUSTER_CHECK(!committing_);
  if (!partition_) {
    const Result<> loaded = Load(now);
    if (!loaded) BackOff(loaded.error(), now);
    outside_.Reloaded(loaded);
    return std::nullopt;
  }
  core::Core& core = partition_->core();
  core.SetTime(now);
  const std::uint64_t number = core.batch();
  Result<store::Writes> writes = partition_->Seal();
  const std::optional<Duration> wait = core.TimeToNextStep();
  next_seal_ = wait ? now.mono + std::min(*wait, kLongestWait) : MonoTime::max();
  committing_ = number;
  filling_bytes_ = 0;
  Batch batch{
      .number = number, .epoch = partition_->epoch(), .commands = std::exchange(filling_, {})};
  if (writes) {
    batch.writes = *std::move(writes);
  } else {
    batch.sealed = std::unexpected(writes.error());
  }
  return batch;
}

// A batch that wrote nothing, such as one of reads or heartbeats, is still no deposed owner's to
// answer.
Result<> Gate::Commit(const Batch& batch) const {
  MUSTER_TRY(batch.sealed);
  return batch.writes.empty() ? store_.Confirm(batch.epoch)
                              : store_.Commit(batch.epoch, batch.writes);
}

void Gate::Release(Batch& batch, const Result<>& committed) const {
  const Result<> answer = committed ? committed : OutcomeUnknown(committed.error());
  // Many orders take long to write, and meanwhile a producer could be sending its next batch.
  const auto rest = batch.writes.new_jobs.size() < kManyJobs
                        ? batch.commands.begin()
                        : std::ranges::stable_partition(batch.commands, IsNewWork).begin();
  for (const CommandPtr& command : std::span(batch.commands.begin(), rest))
    command->Release(answer);
  if (committed) outside_.Dispatch(batch.writes);
  for (const CommandPtr& command : std::span(rest, batch.commands.end())) command->Release(answer);
  if (committed) outside_.Publish(batch.writes);
}

void Gate::Finish(const Result<>& committed, Now now) {
  const std::optional<std::uint64_t> batch = std::exchange(committing_, std::nullopt);
  MUSTER_CHECK(batch.has_value());
  if (committed) {
    partition_->Committed(*batch);
  } else {
    Discard(committed.error(), now);
  }
}

// Memory has moved on from the store, and there is no undoing that.
void Gate::Discard(const Error& cause, Now now) {
  partition_.reset();
  for (const CommandPtr& command : std::exchange(filling_, {}))
    command->Release(OutcomeUnknown(cause));
  filling_bytes_ = 0;
  BackOff(cause, now);
  outside_.Reset(cause);
}

void Gate::BackOff(const Error& cause, Now now) {
  const bool is_recurring = now.mono - faulted_at_ < 2 * kLongestBackoff;
  backoff_ =
      is_recurring ? std::clamp(2 * backoff_, kFirstBackoff, kLongestBackoff) : kFirstBackoff;
  fault_ = cause;
  faulted_at_ = now.mono;
  next_seal_ = now.mono + backoff_;
}

}  // namespace muster::engine
