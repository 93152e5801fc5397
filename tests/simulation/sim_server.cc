#include "simulation/sim_server.h"

#include "core/audit/audit.h"
#include "store/loading.h"

namespace muster::simulation {
namespace {

// Small enough that inputs are often read back from the store.
constexpr std::size_t kCacheBytes = 4096;

core::Config AsTheServerSeesIt(const Stage& stage) {
  core::Config config = stage.config;
  if (stage.bug == Bug::kHalveTheLease) config.lease /= 2;
  if (stage.bug == Bug::kIgnoreTheBudget) config.grants_per_step *= 100;
  return config;
}

}  // namespace

SimServer::SimServer(Stage& stage, store::Store& store)
    : stage_(stage),
      store_(store),
      switchboard_(store, kCacheBytes,
                   [this](engine::CommandPtr command) { Post(std::move(command)); }),
      gate_(store, AsTheServerSeesIt(stage), *this) {
  Reloaded(gate_.Load(stage_.now));
}

SimServer::~SimServer() {
  for (const auto& stream : streams_) {
    stream->talk.reset();
    stream->closed_by_server = Fail(Code::kUnavailable, "crashed");
  }
}

void SimServer::Reloaded(const Result<>& outcome) {
  Require(outcome.has_value(), Invariant::kReloadGivesTheSameState,
          outcome ? "" : outcome.error().message);
  epoch_ = gate_.partition()->epoch();
  stage_.referee.OnLoaded(store_, stage_.now.mono);
}

void SimServer::Publish(const store::Writes& writes) {
  if (stage_.bug != Bug::kSkipWatchers || !stage_.dice.OneIn(10))
    stage_.referee.OnPublished(writes);
  switchboard_.Acknowledge();
}

void SimServer::Reset(const Error& cause) {
  stage_.referee.Mark("failed commit");
  switchboard_.Reset(cause);
}

void SimServer::Step() {
  Dice& dice = stage_.dice;
  for (const auto& stream : streams_) {
    if (!dice.OneIn(3)) Read(*stream);
  }
  while (!inbox_.empty() && !dice.OneIn(10)) {
    engine::CommandPtr command = std::move(inbox_.front());
    inbox_.pop_front();
    gate_.Apply(std::move(command), stage_.now);
  }

  if (!batch_ && gate_.NextSeal() <= stage_.now.mono) Seal();
  if (batch_ && !committed_ && !dice.OneIn(3)) Commit();
  if (committed_ && !released_ && !dice.OneIn(3)) {
    gate_.Release(*batch_, *committed_);
    released_ = true;
  }
  for (const auto& stream : streams_) Write(*stream);
  if (committed_ && released_ && !dice.OneIn(3)) {
    gate_.Finish(*std::exchange(committed_, std::nullopt), stage_.now);
    batch_.reset();
    released_ = false;
  }
  std::erase_if(streams_, [](const auto& stream) { return stream->closed_by_server.has_value(); });
}

void SimServer::Read(Stream& stream) {
  if (stream.delayed_until > stage_.now.mono) return;
  if (!stream.talk) stream.talk = switchboard_.Open([] {});
  while (!stream.to_server.empty() && stream.talk->WantsInput()) {
    v1::WorkerMessage message = stream.to_server.front();
    if (message.has_hello() || !stage_.dice.OneIn(stage_.faults.repeat_message))
      stream.to_server.pop_front();
    stream.talk->OnInput(message);
  }
  if (stream.closed_by_worker && stream.to_server.empty()) {
    std::exchange(stream.talk, nullptr)->OnClosed();
    stream.closed_by_server = Fail(Code::kUnavailable, "broken");
  }
}

void SimServer::Write(Stream& stream) {
  if (!stream.talk) return;
  for (v1::ServerMessage message; stream.talk->TakeOutput(message);) {
    std::vector<v1::WorkerMessage> answered;
    for (auto& line = stream.unanswered;
         !line.empty() && line.front().second.sequence() <= message.acknowledged();
         line.pop_front()) {
      stage_.referee.OnLeaseRenewed(stream.incarnation, line.front().first);
      answered.push_back(line.front().second);
    }
    stage_.referee.OnSent(message, answered);
    if (stage_.bug == Bug::kDropAGrant) message.clear_assignments();
    stream.to_worker.push_back(message);
  }
  stream.closed_by_server = stream.talk->Ending();
  if (stream.closed_by_server) std::exchange(stream.talk, nullptr)->OnClosed();
}

void SimServer::Seal() {
  if (gate_.partition() != nullptr) Sabotage(gate_.partition()->core());
  batch_ = gate_.Seal(stage_.now);
  if (!batch_) return;
  core::Core& core = gate_.partition()->core();
  if (stage_.bug == Bug::kSkipPlacement) core.parts().work_left = false;
  stage_.referee.OnSealed(core, batch_->writes, stage_.now.mono);
  expected_ = core::Audit::DurableState(core);
  Sabotage(batch_->writes);
  if (stage_.bug == Bug::kReleaseBeforeCommit) {
    gate_.Release(*batch_, {});
    released_ = true;
  }
}

void SimServer::Sabotage(core::Core& core) {
  if (stage_.bug == Bug::kSkipPlacement) core.parts().config.grants_per_step = 0;
  core::Job* job = core.parts().jobs.Find(JobId{1});
  if (stage_.bug == Bug::kMiscount && job != nullptr && job->leaf != nullptr) ++job->leaf->ready;
  core::Roster& roster = core.parts().roster;
  for (const auto& [name, id] : roster.by_name()) {
    if (stage_.bug == Bug::kHoldNoRoom && roster[id].hold) roster.SetHold(roster[id], core::Hold());
    if (stage_.bug == Bug::kOverlookFaults && std::exchange(roster[id].status.faults, 0) > 0)
      roster.Change(name, {}).value();
  }
}

void SimServer::Sabotage(store::Writes& writes) {
  core::Changes& changes = writes.changes;
  for (core::QueueRecord& leaf : changes.queues) {
    if (stage_.bug == Bug::kForgetAWrite) leaf.parked_tasks = 0;
  }
  for (core::GroupRecord& group : changes.groups) {
    if (stage_.bug == Bug::kStrandWhatCouldRun) group.policy.constraints.where.clear();
  }
  for (core::WorkerRecord& worker : changes.workers) {
    worker.status.disabled |=
        stage_.bug == Bug::kGrantToADisabledWorker && !worker.attempts.empty();
    for (core::AttemptRecord& attempt : worker.attempts) {
      if (stage_.bug == Bug::kPreemptAnyTask) attempt.status.stop = core::StopCause::kPreempt;
      if (stage_.bug == Bug::kGiveEveryoneTheFirstCard && attempt.cards != 0) attempt.cards = 1;
      if (stage_.bug == Bug::kLetAGangRunOn && attempt.status.stop == core::StopCause::kGang)
        attempt.status.stop = core::StopCause::kNone;
    }
  }
  for (core::JobChange& change : changes.jobs) {
    if (stage_.bug != Bug::kEndATaskTwice || change.events.empty()) continue;
    change.events.push_back(change.events.back());
    ++change.record.events;
  }
}

// A commit that fails may have happened, or not.
void SimServer::Commit() {
  const bool fails = !batch_->writes.empty() && stage_.dice.OneIn(stage_.faults.fail_commit);
  if (!fails || stage_.dice.OneIn(2)) {
    const Result<> committed = gate_.Commit(*batch_);
    Require(committed.has_value(), Invariant::kReloadGivesTheSameState,
            committed ? "" : committed.error().message);
    // A bug that was planted in the writes is for its own checker to catch, not for the reload's.
    if (stage_.bug == Bug::kPreemptAnyTask || stage_.bug == Bug::kGiveEveryoneTheFirstCard ||
        stage_.bug == Bug::kStrandWhatCouldRun)
      expected_ = store::LoadSnapshot(store_).value();
    stage_.referee.OnDurable(batch_->writes, store_, expected_);
  }
  committed_ = fails ? Fail(Code::kUnavailable, "the disk failed") : Result<>();
}

void SimServer::CommitAsDeposed(const SimServer& successor) {
  if (!batch_ || committed_ || batch_->writes.empty()) return;
  if (stage_.bug == Bug::kBorrowTheNewEpoch) batch_->epoch = successor.epoch_;
  stage_.referee.Mark("deposed commit");
  Require(!gate_.Commit(*batch_), Invariant::kOldEpochsAreFenced, "a deposed server committed");
}

std::string SimServer::WhyNotDone() {
  std::string text;
  for (const JobId id : store_.LiveJobs().value_or(std::vector<JobId>())) {
    const std::string why = gate_.partition()->Explain(id, std::nullopt).value().sentence;
    text += fmt::format("\njob {} {}", Number(id), why);
  }
  return text;
}

bool SimServer::HoldsNoWork() {
  return gate_.partition() != nullptr && core::Audit::HoldsNoWork(gate_.partition()->core());
}

}  // namespace muster::simulation
