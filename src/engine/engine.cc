#include "engine/engine.h"

#include "base/clock.h"
#include "base/limits.h"

namespace muster::engine {
namespace {

constexpr std::size_t kMaxWaitingBytes = 256 * kMiB;
// A batch of so few commands, jobs and inputs means that little is going on. The core's thread then
// commits it itself, which spares two wake-ups.
constexpr std::size_t kSmallBatch = 6;

std::unexpected<Error> Stopping() {
  return Fail(Code::kUnavailable, "it is stopping, or handing over");
}

}  // namespace

Result<> Engine::Start() {
  MUSTER_TRY(gate_.Load(ReadClocks()));
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = has_core_stopped_ = false;
  }
  core_thread_ = std::thread([this] { RunCore(); });
  commit_thread_ = std::thread([this] { RunCommits(); });
  return {};
}

void Engine::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  core_wake_.notify_one();
  if (!core_thread_.joinable()) return;
  core_thread_.join();
  {
    const std::scoped_lock lock(mutex_);
    has_core_stopped_ = true;
  }
  commit_wake_.notify_one();
  commit_thread_.join();

  if (committed_) gate_.Finish(*committed_, ReadClocks());
  if (std::optional<Batch> last = gate_.partition() ? gate_.Seal(ReadClocks()) : std::nullopt) {
    gate_.Release(*last, gate_.Commit(*last));
  }
  committed_.reset();
  gate_.Unload();
  for (auto* line : {&urgent_, &new_work_}) {
    for (const CommandPtr& command : std::exchange(*line, {})) command->Release(Stopping());
  }
}

void Engine::Post(CommandPtr command) {
  const std::optional<std::size_t> bytes = command->new_work_bytes;
  std::unique_lock lock(mutex_);
  if (stopping_ || (bytes && new_work_bytes_ > kMaxWaitingBytes)) {
    const Error overloaded{.code = Code::kExhausted,
                           .message = "the server is overloaded; nothing was added, so try again",
                           .retry_after = std::chrono::seconds(1)};
    const Result<> refusal = stopping_ ? Stopping() : std::unexpected(overloaded);
    lock.unlock();
    command->Release(refusal);
    return;
  }
  new_work_bytes_ += bytes.value_or(0);
  (bytes ? new_work_ : urgent_).push_back(std::move(command));
  lock.unlock();
  core_wake_.notify_one();
}

Histogram Engine::commit_times() {
  const std::scoped_lock lock(times_mutex_);
  return commit_times_;
}

Result<> Engine::Commit(const Batch& batch) {
  const MonoTime began = MonoNow();
  Result<> committed = gate_.Commit(batch);
  const std::scoped_lock lock(times_mutex_);
  if (!batch.writes.empty()) commit_times_.Add(MonoNow() - began);
  return committed;
}

void Engine::RunCore() {
  while (AwaitWork()) {
    ApplyInbox();
    const Now now = ReadClocks();
    if (gate_.NextSeal() > now.mono) continue;
    if (std::optional<Batch> batch = gate_.Seal(now)) Send(*std::move(batch));
  }
}

bool Engine::AwaitWork() {
  std::unique_lock lock(mutex_);
  const auto has_work = [&] {
    return stopping_ || committed_ || !urgent_.empty() || (!new_work_.empty() && !gate_.IsFull());
  };
  if (const MonoTime deadline = gate_.NextSeal(); deadline == MonoTime::max()) {
    core_wake_.wait(lock, has_work);
  } else {
    core_wake_.wait_until(lock, deadline, has_work);
  }
  if (stopping_) return false;
  const std::optional<Result<>> committed = std::exchange(committed_, std::nullopt);
  lock.unlock();
  if (committed) gate_.Finish(*committed, ReadClocks());
  return true;
}

void Engine::ApplyInbox() {
  std::unique_lock lock(mutex_);
  std::deque<CommandPtr> urgent = std::exchange(urgent_, {});
  lock.unlock();
  const Now now = ReadClocks();
  for (CommandPtr& command : urgent) gate_.Apply(std::move(command), now);
  while (CommandPtr command = TakeNewWork()) gate_.Apply(std::move(command), ReadClocks());
}

CommandPtr Engine::TakeNewWork() {
  const std::scoped_lock lock(mutex_);
  if (new_work_.empty() || committed_ || gate_.IsFull() || gate_.IsWorthSealing()) return nullptr;
  CommandPtr command = std::move(new_work_.front());
  new_work_.pop_front();
  new_work_bytes_ -= command->new_work_bytes.value_or(0);
  return command;
}

void Engine::Send(Batch batch) {
  const std::size_t size =
      batch.commands.size() + batch.writes.changes.jobs.size() + batch.writes.inputs.size();
  std::unique_lock lock(mutex_);
  if (size > kSmallBatch || is_releasing_) {
    to_commit_ = std::move(batch);
    lock.unlock();
    commit_wake_.notify_one();
    return;
  }
  lock.unlock();
  const Result<> committed = Commit(batch);
  gate_.Release(batch, committed);
  gate_.Finish(committed, ReadClocks());
}

// The core seals the next batch while this one is released, unless it is about to be discarded.
void Engine::RunCommits() {
  while (std::optional<Batch> batch = AwaitBatch()) {
    const Result<> committed = Commit(*batch);
    if (!committed) gate_.Release(*batch, committed);
    {
      const std::scoped_lock lock(mutex_);
      committed_ = committed;
      is_releasing_ = committed.has_value();
    }
    core_wake_.notify_one();
    if (committed) gate_.Release(*batch, committed);
  }
}

std::optional<Batch> Engine::AwaitBatch() {
  std::unique_lock lock(mutex_);
  is_releasing_ = false;
  commit_wake_.wait(lock, [&] { return to_commit_ || has_core_stopped_; });
  return std::exchange(to_commit_, std::nullopt);
}

}  // namespace muster::engine
