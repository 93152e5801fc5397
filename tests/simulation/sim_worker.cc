#include "simulation/sim_worker.h"

#include "base/random.h"
#include "client/wire.h"

namespace muster::simulation {

SimWorker::SimWorker(Stage& stage, const Birth& birth) : stage_(stage) {
  const bool is_big = birth.is_big;
  Dice& dice = stage_.dice;
  hello_.set_name(birth.name);
  hello_.set_version(birth.version);
  hello_.set_fleet(birth.fleet);
  hello_.set_runs_commands(true);
  hello_.set_takes_users(is_big || !dice.OneIn(3));
  if (is_big || dice.OneIn(2)) hello_.add_handlers("resize");
  Resources capacity{.cpu_millis = is_big ? 4000 : 1000 * dice.Between(1, 3),
                     .memory_bytes = is_big ? 8 : dice.Between(2, 8)};
  capacity.gpu_millis = kWholeGpu * (is_big ? 2 : dice.Below(2));
  (*hello_.mutable_labels())["rack"] = is_big ? "a" : dice.OneOf({"a", "b"});
  hello_.set_node(birth.node.empty() ? dice.OneOf({"n1", "n2", "n3", "n4", "n5"}) : birth.node);
  capacity.Set("licence", is_big ? 1 : dice.Below(2));
  client::ToWire(capacity, *hello_.mutable_capacity());
  if (dice.OneIn(2)) settings_.fixed_prefetch = dice.OneOf({0U, 2U, 16U});
  if (dice.OneIn(2)) settings_.needs_fetch = [](const v1::TaskSpec&) { return true; };
  settings_.most_reporting = dice.Between(1, 4);
  Boot();
}

// Its tasks die with it.
void SimWorker::Boot() {
  if (stream_) Disconnect();
  has_exited_ = holdings_ && !hello_.fleet().empty();
  processes_.clear();
  free_ = client::FromWire(hello_.capacity());
  hello_.set_incarnation(
      (stage_.bug == Bug::kUseRealRandomness ? RandomNumber() : stage_.dice.Next()) | 1);
  holdings_.emplace(hello_, settings_);
}

void SimWorker::Leave() {
  stage_.referee.OnLeaving(hello_.incarnation());
  stage_.dice.OneIn(2) ? holdings_->Leave() : holdings_->StopAll();
}

// What it has sent is lost from some point on, and the rest may arrive long after a newer stream.
void SimWorker::Disconnect() {
  stream_->to_server.resize(stage_.dice.Below(stream_->to_server.size() + 1));
  stream_->closed_by_worker = true;
  if (stage_.dice.OneIn(3)) stream_->delayed_until = stage_.now.mono + stage_.Millis(0, 600);
  stream_.reset();
  holdings_->OnDisconnected();
  reconnect_at_ = stage_.now.mono + stage_.Millis(0, 60);
}

void SimWorker::Step(SimServer* server) {
  Dice& dice = stage_.dice;
  const MonoTime now = stage_.now.mono;
  if (dice.OneIn(stage_.faults.crash_worker)) Boot();
  if (dice.OneIn(stage_.faults.pause_worker)) paused_until_ = now + stage_.Millis(0, 1500);
  if (has_exited_ || now < paused_until_) return;
  if (stream_ && dice.OneIn(stage_.faults.break_stream)) Disconnect();

  if (!stream_ && server != nullptr && now >= reconnect_at_) {
    stream_ = std::make_shared<Stream>(hello_.incarnation());
    server->Accept(stream_);
    holdings_->OnConnected();
  }
  if (stream_ && !dice.OneIn(3)) Listen();
  if (has_exited_) return;
  Work();
  if (holdings_->NextMessageAt(now) <= now) Speak();
}

void SimWorker::Listen() {
  for (; !stream_->to_worker.empty(); stream_->to_worker.pop_front()) {
    v1::ServerMessage& message = stream_->to_worker.front();
    if (stage_.bug == Bug::kStartAfterGivingBack) {
      falsely_given_back_.MergeFrom(message.recall());
      message.clear_recall();
    }
    holdings_->Receive(message);
  }
  if (!stream_->closed_by_server) return;
  const bool has_left = stream_->closed_by_server->has_value();
  // Being sent away acknowledges everything.
  for (const auto& [sent_at, message] : stream_->unanswered) {
    if (has_left) stage_.referee.OnSent({}, {message});
  }
  has_left ? Boot() : Disconnect();
}

void SimWorker::Work() {
  Dice& dice = stage_.dice;
  const MonoTime now = stage_.now.mono;
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    entry = Advance(entry->second) ? processes_.erase(entry) : std::next(entry);
  }
  while (holdings_->CanFetch() && !dice.OneIn(4))
    holdings_->OnFetched(*holdings_->BeginFetch(), std::nullopt, now);
  while (holdings_->CanStart(now)) {
    const client::TaskPtr task = holdings_->Start(now);

    stage_.referee.OnStarted(*task);
    Require(free_.Covers(task->kind->resources), Invariant::kGrantsRespectLimits,
            "a worker ran more than it offers");
    free_ -= task->kind->resources;
    processes_[task->attempt] = {
        .task = task,
        .ends_at = now + (dice.OneIn(8) ? stage_.Millis(50, 900) : stage_.Millis(0, 10))};
  }
}

bool SimWorker::Advance(Process& process) {
  Dice& dice = stage_.dice;
  const client::Task& task = *process.task;
  const bool is_stopped = task.stop.stop_requested();
  if (!process.has_exited) {
    if (stage_.now.mono < process.ends_at && !(is_stopped && dice.OneIn(4))) return false;
    process.has_exited = true;
    free_ += task.kind->resources;
    holdings_->OnExited(task.attempt, stage_.now.mono);
  }
  if (dice.OneIn(4)) return false;  // Its output is still on its way.
  v1::Report report;
  report.set_attempt(Number(task.attempt));
  report.set_stopped(is_stopped && !dice.OneIn(4));
  const bool is_bad_build = hello_.version() == "bad" && !dice.OneIn(10);
  if (is_bad_build || dice.OneIn(8)) report.mutable_outcome()->set_reason(v1::REASON_EXIT);
  if (dice.OneIn(stage_.faults.fail_worker)) {
    report.mutable_outcome()->set_reason(v1::REASON_WORKER_LOST);
    report.mutable_outcome()->set_message(Referee::kFault);
  }
  holdings_->OnFinished(std::move(report), stage_.now.mono);
  return true;
}

void SimWorker::Speak() {
  v1::WorkerMessage message = *holdings_->TakeMessage(stage_.now.mono);
  message.mutable_given_back()->MergeFrom(std::exchange(falsely_given_back_, {}));
  for (const std::uint64_t id : message.given_back()) stage_.referee.OnGivenBack(AttemptId{id});
  stream_->to_server.push_back(message);
  stream_->unanswered.emplace_back(stage_.now.mono, message);
}

}  // namespace muster::simulation
