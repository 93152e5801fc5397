#include "client/worker/holdings.h"

#include <algorithm>
#include <ranges>

#include "client/wire.h"

namespace muster::client {
namespace {

using namespace std::chrono_literals;

// News that frees no slot waits this long for more, which makes one commit of many.
constexpr Duration kLinger = 10ms;
// With this many messages unanswered, news piles up here rather than at the server.
constexpr std::size_t kMessagesInFlight = 2;
constexpr Duration kLongestHeartbeat = 5s;
// So that a very short lease does not turn every slow commit into a reconnection.
constexpr Duration kLeastPatience = 2s;
constexpr std::size_t kReportOverhead = 256;

std::uint32_t QuarterOfSlots(const Resources& capacity, const Resources& task) {
  const std::int64_t slots = capacity.cpu_millis / std::max<std::int64_t>(task.cpu_millis, 1);
  return static_cast<std::uint32_t>(std::clamp<std::int64_t>(slots / 4, 1, kMaxPrefetch));
}

std::shared_ptr<const TaskKind> TakeKind(v1::Assignment& assignment) {
  Resources resources = FromWire(assignment.spec().resources());
  return std::make_shared<const TaskKind>(std::move(*assignment.mutable_spec()),
                                          std::move(resources), assignment.gang());
}

}  // namespace

Holdings::Holdings(v1::Hello hello, const Settings& settings)
    : hello_(std::move(hello)),
      settings_(settings),
      capacity_(FromWire(hello_.capacity())),
      free_(capacity_) {}

void Holdings::OnConnected() { connected_ = owes_hello_ = true; }

// What was not acknowledged may never have been stored, so it is news again.
void Holdings::OnDisconnected() {
  connected_ = false;
  for (const Sent& sent : unacknowledged_ | std::views::reverse) {
    finished_.insert(finished_.begin(), sent.message->finished().begin(),
                     sent.message->finished().end());
  }
  unacknowledged_.clear();
}

void Holdings::Receive(v1::ServerMessage& message) {
  if (message.lease_ms() > 0) lease_ = FromMillis(message.lease_ms());
  // Counted from the sending, the lease ends here no later than it does at the server.
  while (!unacknowledged_.empty() &&
         unacknowledged_.front().message->sequence() <= message.acknowledged()) {
    const Sent& sent = unacknowledged_.front();
    if (sent.message->has_hello() || sent.at > lease_ends_at_) contact_.since = sent.at;
    contact_.until = sent.at;
    lease_ends_at_ = sent.at + lease_;
    unacknowledged_.pop_front();
  }
  for (std::shared_ptr<const TaskKind> kind;
       v1::Assignment & assignment : *message.mutable_assignments()) {
    if (!kind || assignment.has_spec()) kind = TakeKind(assignment);
    Accept(assignment, kind);
  }
  for (const std::uint64_t id : message.abandon()) Abandon(AttemptId{id});
  for (const std::uint64_t id : message.recall()) {
    if (DropIfWaiting(AttemptId{id})) given_back_.push_back(AttemptId{id});
  }
  for (const std::uint64_t id : message.stop()) {
    if (DropIfWaiting(AttemptId{id})) given_back_.push_back(AttemptId{id});
    if (const auto held = held_.find(AttemptId{id}); held != held_.end())
      held->second.task->stop.request_stop();
  }
}

void Holdings::Accept(v1::Assignment& assignment, const std::shared_ptr<const TaskKind>& kind) {
  const bool needs_fetch = settings_.needs_fetch && settings_.needs_fetch(kind->spec);
  Line& line = assignment.prefetched() ? prefetched_ : with_room_;
  for (v1::Grant& grant : *assignment.mutable_grants()) {
    const AttemptId id{grant.attempt()};
    if (leaving_) {
      given_back_.push_back(id);
      continue;
    }
    auto task = std::make_shared<Task>(id, kind, assignment.job(), grant.task(), grant.start());
    if (grant.has_input()) task->input = std::move(*grant.mutable_input());
    task->cards.assign(grant.cards().begin(), grant.cards().end());
    task->rank = grant.rank();
    held_.emplace_hint(held_.end(), id,
                       Held{std::move(task), needs_fetch ? Stage::kFetching : Stage::kFetched});
    line.all.insert(line.all.end(), id);
    auto& to_fetch = HasInputs(kind->spec) ? line.to_fetch : to_prepare_;
    auto& next = needs_fetch ? to_fetch : line.fetched;
    next.insert(next.end(), id);
    if (!assignment.prefetched()) promised_ += kind->resources;
    if (HasInputs(kind->spec)) {
      ++with_inputs_;
      ahead_ = QuarterOfSlots(capacity_, kind->resources);
    }
  }
}

bool Holdings::LeaveLine(const Task& task) {
  for (Line* line : {&with_room_, &prefetched_}) {
    if (line->all.erase(task.attempt) == 0) continue;
    if (line->fetched.erase(task.attempt) == 0 && line->to_fetch.erase(task.attempt) == 0)
      to_prepare_.erase(task.attempt);
    if (line == &with_room_) promised_ -= task.kind->resources;
    return true;
  }
  return false;
}

TaskPtr Holdings::Release(AttemptId id) {
  TaskPtr task = std::move(held_.extract(id).mapped().task);
  if (HasInputs(task->kind->spec) && --with_inputs_ == 0) ahead_ = 0;
  return task;
}

bool Holdings::DropIfWaiting(AttemptId id) {
  const auto held = held_.find(id);
  if (held == held_.end() || !LeaveLine(*held->second.task)) return false;
  Release(id)->stop.request_stop();  // Which ends its fetch.
  return true;
}

void Holdings::Abandon(AttemptId id) {
  if (DropIfWaiting(id)) return;
  const auto held = held_.find(id);
  if (held == held_.end()) return;
  held->second.task->abandon.request_stop();
  held->second.task->stop.request_stop();
}

std::uint32_t Holdings::Depth(MonoTime now) const {
  return settings_.fixed_prefetch.value_or(std::max(depth_.At(now), LeastDepth()));
}

MonoTime Holdings::NextMessageAt(MonoTime now) const {
  if (!connected_) return MonoTime::max();
  if (owes_hello_) return now;
  const MonoTime heartbeat =
      last_sent_at_ + (lease_ > 0s ? std::min(lease_ / 4, kLongestHeartbeat) : kLongestHeartbeat);
  if (unacknowledged_.size() >= kMessagesInFlight) return heartbeat;

  const bool running_low = prefetched_.all.size() <= Depth(now) / 2;
  if (!given_back_.empty() || leaving_ != last_sent_leaving_ || (!finished_.empty() && running_low))
    return now;
  MonoTime next = heartbeat;
  if (!finished_.empty() || !started_.empty() || (uploading_ > 0 && Depth(now) > last_sent_depth_))
    next = std::min(next, std::min(news_since_, now) + kLinger);
  // Tasks have turned slow, and the server should recall what waits behind them.
  if (!settings_.fixed_prefetch && last_sent_depth_ > LeastDepth())
    next = std::min(next, depth_.lapses_at());
  return next;
}

MonoTime Holdings::StreamOverdueAt() const {
  if (unacknowledged_.empty() || lease_ == 0s) return MonoTime::max();
  return unacknowledged_.front().at + std::max(lease_ / 3, kLeastPatience);
}

std::shared_ptr<const v1::WorkerMessage> Holdings::TakeMessage(MonoTime now) {
  const auto message = std::make_shared<v1::WorkerMessage>();
  message->set_sequence(++sequence_);
  if (std::exchange(owes_hello_, false)) WriteHello(*message);
  for (const AttemptId id : std::exchange(started_, {})) message->add_started(Number(id));
  for (const AttemptId id : std::exchange(given_back_, {})) message->add_given_back(Number(id));
  for (std::size_t bytes = 0; !finished_.empty() && bytes < kFullMessageBytes;
       finished_.pop_front()) {
    const v1::Outcome& outcome = finished_.front().outcome();
    bytes += kReportOverhead + outcome.result().size() + outcome.message().size();
    *message->add_finished() = std::move(finished_.front());
  }
  if (finished_.empty()) news_since_ = MonoTime::max();

  message->set_prefetch(last_sent_depth_ = Depth(now));
  message->set_leaving(last_sent_leaving_ = leaving_);
  // Idle between quick tasks, the next of which will bring the answer. If none comes, the depth
  // lapses, and the message that says so is in a hurry.
  message->set_unhurried(held_.empty() && finished_.empty() && unacknowledged_.empty() &&
                         !message->has_hello() && !leaving_ && !settings_.fixed_prefetch &&
                         last_sent_depth_ > 1);
  last_sent_at_ = now;
  unacknowledged_.push_back({.message = message, .at = now});
  return message;
}

void Holdings::WriteHello(v1::WorkerMessage& message) {
  hello_.set_remembers_spec(true);
  hello_.set_connection(hello_.connection() + 1);
  v1::Hello& hello = *message.mutable_hello() = hello_;
  given_back_.clear();  // To leave them out says as much.
  for (const v1::Report& report : finished_) hello.add_held(report.attempt());
  for (const auto& [id, held] : held_) {
    hello.add_held(Number(id));
    if (held.stage >= Stage::kRunning) started_.insert(id);
  }
}

bool Holdings::CanFetch() const {
  if (!to_prepare_.empty()) return true;
  return fetching_.size() < settings_.most_fetching &&
         !(with_room_.to_fetch.empty() && prefetched_.to_fetch.empty());
}

TaskPtr Holdings::BeginFetch() {
  if (!to_prepare_.empty()) return held_.at(to_prepare_.extract(to_prepare_.begin()).value()).task;
  auto& waiting = with_room_.to_fetch.empty() ? prefetched_.to_fetch : with_room_.to_fetch;
  TaskPtr task = held_.at(waiting.extract(waiting.begin()).value()).task;
  fetching_.push_back(task.get());
  return task;
}

void Holdings::OnFetched(const Task& task, std::optional<v1::Outcome> failure, MonoTime now) {
  std::erase(fetching_, &task);
  const AttemptId id = task.attempt;
  const auto held = held_.find(id);
  // A gang's member may have been dropped, and granted again under the same id.
  if (held == held_.end() || held->second.task.get() != &task) return;
  if (!failure) {
    held->second.stage = Stage::kFetched;
    (with_room_.all.contains(id) ? with_room_ : prefetched_).fetched.insert(id);
    return;
  }
  DropIfWaiting(id);
  v1::Report& report = finished_.emplace_back();
  report.set_attempt(Number(id));
  *report.mutable_outcome() = *std::move(failure);
  news_since_ = std::min(news_since_, now);
}

// A task may pass those that are still fetching, but a prefetched one must leave them their room.
const Holdings::Held* Holdings::NextInLine() const {
  if (!with_room_.fetched.empty()) return &held_.at(*with_room_.fetched.begin());
  if (prefetched_.fetched.empty()) return nullptr;
  const Held& next = held_.at(*prefetched_.fetched.begin());
  if (with_room_.all.empty()) return &next;
  Resources needed = promised_;
  needed += next.task->kind->resources;
  return free_.Covers(needed) ? &next : nullptr;
}

// Without a lease, the task may have gone to another worker. What is running goes on, since it
// may be only the server that is away.
bool Holdings::CanStart(MonoTime now) const {
  const Held* next = NextInLine();
  return next != nullptr && now < lease_ends_at_ && reporting_ < settings_.most_reporting &&
         free_.Covers(next->task->kind->resources);
}

TaskPtr Holdings::Start(MonoTime now) {
  const AttemptId id = *(with_room_.fetched.empty() ? prefetched_ : with_room_).fetched.begin();
  Held& held = held_.at(id);
  LeaveLine(*held.task);
  held.stage = Stage::kRunning;
  held.started_at = now;
  free_ -= held.task->kind->resources;
  started_.insert(id);
  news_since_ = std::min(news_since_, now);
  return held.task;
}

void Holdings::OnExited(AttemptId id, MonoTime now) {
  const auto entry = held_.find(id);
  if (entry == held_.end() || entry->second.stage != Stage::kRunning) return;
  Held& held = entry->second;
  held.stage = Stage::kReporting;
  ++reporting_;
  free_ += held.task->kind->resources;
  depth_.Count(now - held.started_at, now);
  if (!HasOutputs(held.task->kind->spec)) return;
  ++uploading_;
  news_since_ = std::min(news_since_, now);
}

void Holdings::OnFinished(v1::Report report, MonoTime now) {
  const AttemptId id{report.attempt()};
  OnExited(id, now);
  --reporting_;
  started_.erase(id);
  const TaskPtr task = Release(id);
  if (HasOutputs(task->kind->spec)) --uploading_;
  if (task->abandon.stop_requested()) return;
  finished_.push_back(std::move(report));
  news_since_ = std::min(news_since_, now);
}

void Holdings::Leave() {
  leaving_ = true;
  for (const Line* line : {&with_room_, &prefetched_}) {
    while (!line->all.empty()) {
      given_back_.push_back(*line->all.begin());
      DropIfWaiting(given_back_.back());
    }
  }
}

void Holdings::StopAll() {
  Leave();
  for (const auto& [id, held] : held_) held.task->stop.request_stop();
}

void Holdings::AbandonAll() {
  Leave();
  for (const auto& [id, held] : held_) Abandon(id);
}

bool Holdings::empty() const {
  return held_.empty() && finished_.empty() &&
         std::ranges::all_of(unacknowledged_,
                             [](const Sent& sent) { return sent.message->finished().empty(); });
}

}  // namespace muster::client
