#include "simulate/replay.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "core/core.h"

namespace muster::simulate {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr Duration kNever = Duration::max();

core::Config Unattended(core::Config config) {
  // No lease is ever checked, so workers need send no heartbeats.
  config.lease = 10 * kLongestSimulation;
  // No job is ever parked, since there is no store to read it back from.
  config.arrival_window = std::numeric_limits<std::size_t>::max() / 2;
  return config;
}

// With no submission or end to come, a core that does nothing for this long never will. It may
// still ask to be woken for ever, if a task waits behind one that never ends.
Duration PatienceFor(const core::TreeConfig& tree) {
  Duration longest{0};
  for (const core::QueueConfig& queue : tree.queues) {
    for (const core::QueueSettings* settings : {&queue.settings, &queue.child_template}) {
      longest = std::max({longest, settings->preemption_delay, settings->quota_preemption_delay,
                          settings->start_interval});
    }
  }
  return std::chrono::days(1) + 2 * std::min(longest, kLongestSimulation);
}

std::vector<const Job*> InOrderOfArrival(const std::vector<Job>& jobs) {
  std::vector<const Job*> arrivals;
  arrivals.reserve(jobs.size());
  for (const Job& job : jobs) arrivals.push_back(&job);
  std::ranges::stable_sort(arrivals, {}, &Job::submit);
  return arrivals;
}

bool TimesOut(const Job& job) {
  const Duration limit = job.policy.time_limit;
  return limit > Duration(0) && job.run.value_or(kNever) > limit;
}

// Only the first few are worth the cost of explaining.
template <typename Explain>
void Note(Setbacks& setbacks, const Job& job, const Explain& explain) {
  if (++setbacks.jobs <= kMaxExamples) setbacks.examples.push_back({.job = &job, .why = explain()});
}

// A worker's session is its place in the scenario, plus one. Workers do as they are told at once,
// and prefetch nothing.
class Driver {
 public:
  Driver(const Scenario& scenario, const Observer& observer)
      : scenario_(scenario),
        observer_(observer),
        patience_(PatienceFor(scenario.tree.value_or(core::OpenTree()))),
        arrivals_(InOrderOfArrival(scenario.jobs)),
        core_(Unattended(scenario.config), {}, {}) {
    for (const Job& job : scenario.jobs) tasks_ += job.members.count;
  }

  Result<Findings> Run() {
    if (scenario_.tree) core_.ApplyTree({.config = *scenario_.tree, .revision = 1});
    for (SessionId session{1}; const core::WorkerProfile& worker : scenario_.workers) {
      core_.OnSync(TakeNext(session), {.hello = core::Hello{.profile = worker, .connection = 1}});
    }
    for (Duration next{0}; next != kNever; next = NextInstant()) {
      if (next > kLongestSimulation) {
        return Fail(Code::kInvalid,
                    "the workload goes on for over 100 years; add workers, or shorten its runs");
      }
      now_ = next;
      core_.SetTime({.mono = MonoTime(now_), .wall = WallTime(now_)});
      while (NextEnd() == now_) End(ends_.begin()->second, /*stopped=*/false);
      while (NextArrival() == now_) Submit(*arrivals_[arrived_++]);
      Settle();
      if (observer_.on_progress) observer_.on_progress(Done(), now_);
    }
    return Conclude();
  }

 private:
  struct Accepted {
    const Job* job = nullptr;
    Tally* tally = nullptr;  // Its queue's.
  };
  struct Attempt {
    Accepted of;
    SessionId session{};
    Duration start{0};
    Duration end = kNever;
  };

  [[nodiscard]] Duration NextEnd() const { return ends_.empty() ? kNever : ends_.begin()->first; }
  [[nodiscard]] Duration NextArrival() const {
    return arrived_ < arrivals_.size() ? arrivals_[arrived_]->submit : kNever;
  }

  [[nodiscard]] Duration NextInstant() const {
    const Duration event = std::min(NextEnd(), NextArrival());
    const std::optional<Duration> sleep = core_.TimeToNextStep();
    const Duration bound = event != kNever ? event : last_event_ + patience_;
    return sleep && *sleep < bound - now_ ? now_ + *sleep : event;
  }

  // A task is half done when it arrives, and the rest when it first starts.
  [[nodiscard]] double Done() const {
    return static_cast<double>(tasks_arrived_ + tasks_started_) /
           static_cast<double>(std::max<std::int64_t>(2 * tasks_, 1));
  }

  void Submit(const Job& job) {
    last_event_ = now_;
    tasks_arrived_ += job.members.count;
    const Result<core::Placement> placement =
        core_.Place({.owner = job.owner, .asked_queue = job.queue, .tags = job.tags});
    Tally& tally = tallies_[placement ? placement->queue : std::string(core::kRootQueue)];
    tally.tasks += job.members.count;
    const Result<JobId> id =
        !placement ? std::unexpected(placement.error())
                   : core_.Submit({.owner = job.owner,
                                   .queue = placement->queue,
                                   .priority = job.priority,
                                   .groups = {{.count = job.members.count, .policy = job.policy}},
                                   .start_within = job.start_within,
                                   .gang = job.gang});
    if (id) {
      accepted_.emplace(*id, Accepted{.job = &job, .tally = &tally});
      if (!placement->warning.empty()) {
        Note(findings_.diverted, job, [&] { return placement->warning; });
      }
      return;
    }
    tally.refused += job.members.count;
    Note(findings_.refused, job, [&] { return id.error().message; });
  }

  // As a server does, it steps after every message from a worker.
  void Settle() {
    for (bool has_news = true; has_news || core_.TimeToNextStep() == Duration(0);) {
      core_.Step();
      const std::uint64_t batch = core_.batch();
      const core::Changes changes = core_.TakeChanges();
      core_.Committed(batch);
      has_news = false;
      for (const core::Orders& orders : changes.orders) has_news |= Obey(orders);
      for (const core::JobChange& change : changes.jobs) {
        if (change.record.phase == core::Phase::kDone) accepted_.erase(change.record.id);
      }
    }
  }

  // Returns whether the worker had anything to report. It has nothing that could be recalled.
  bool Obey(const core::Orders& orders) {
    core::Sync sync;
    for (const core::Assignment& assignment : orders.assignments) {
      for (const core::Grant& grant : assignment.grants) {
        Begin(accepted_.at(assignment.job), grant, orders.session);
        sync.started.push_back(grant.attempt);
      }
    }
    const bool has_started = !sync.started.empty();
    if (has_started) core_.OnSync(orders.session, std::move(sync));
    for (const AttemptId id : orders.stop) {
      if (running_.contains(id)) End(id, /*stopped=*/true);
    }
    return has_started || !orders.stop.empty();
  }

  void Begin(const Accepted& accepted, const core::Grant& grant, SessionId session) {
    const Job& job = *accepted.job;
    last_event_ = now_;
    Attempt attempt{.of = accepted, .session = session, .start = now_};
    if (const auto length = TimesOut(job) ? job.policy.time_limit : job.run) {
      attempt.end = now_ + *length;
      ends_.emplace(attempt.end, grant.attempt);
    }
    running_.emplace(grant.attempt, attempt);
    if (grant.start == 1) {
      accepted.tally->waits.push_back(now_ - job.submit);
      ++tasks_started_;
    }
    if (!observer_.on_start) return;
    observer_.on_start({.job = job,
                        .member = std::uint64_t{job.members.first} + grant.task,
                        .at = now_,
                        .worker = WorkerOf(session).name,
                        .cards = grant.cards});
  }

  void End(AttemptId id, bool stopped) {
    const Attempt attempt = running_.extract(id).mapped();
    ends_.erase({attempt.end, id});
    last_event_ = now_;
    Charge(attempt);
    const bool timed_out = !stopped && TimesOut(*attempt.of.job);
    attempt.of.tally->stopped += stopped ? 1 : 0;
    attempt.of.tally->timed_out += timed_out ? 1 : 0;
    const core::Outcome outcome{.reason = timed_out ? core::Reason::kTimeout : core::Reason::kNone,
                                .ran = now_ - attempt.start};
    core_.OnSync(attempt.session,
                 {.finished = {{.attempt = id, .outcome = outcome, .stopped = stopped}}});
  }

  // For the time up to the latest event.
  void Charge(const Attempt& attempt) const {
    attempt.of.tally->held.Add(attempt.of.job->policy.resources,
                               Seconds(last_event_ - attempt.start).count());
  }

  [[nodiscard]] const core::WorkerProfile& WorkerOf(SessionId session) const {
    return scenario_.workers[Number(session) - 1];
  }

  Findings Conclude() {
    for (const auto& [id, attempt] : running_) Charge(attempt);
    for (const auto& entry : accepted_) {
      const core::TaskCounts counts = core_.FindJob(entry.first).value().counts;
      if (counts.waiting + counts.queued == 0) continue;
      Note(findings_.stuck, *entry.second.job,
           [&] { return "it " + core_.Explain(entry.first, std::nullopt).sentence; });
    }
    Amounts capacity;
    for (const core::WorkerProfile& worker : scenario_.workers) capacity.Add(worker.capacity, 1);
    findings_.span = arrivals_.empty() ? Duration(0) : last_event_ - arrivals_.front()->submit;
    findings_.queues = Summarize(tallies_, capacity, findings_.span);
    return std::move(findings_);
  }

  const Scenario& scenario_;
  const Observer& observer_;
  const Duration patience_;
  const std::vector<const Job*> arrivals_;
  core::Core core_;

  Duration now_{0};
  Duration last_event_{0};  // A submission, a start or an end.
  std::size_t arrived_ = 0;
  std::map<JobId, Accepted> accepted_;  // Until they are done.
  std::unordered_map<AttemptId, Attempt> running_;
  std::set<std::pair<Duration, AttemptId>> ends_;

  std::int64_t tasks_ = 0;
  std::int64_t tasks_arrived_ = 0;
  std::int64_t tasks_started_ = 0;
  std::map<std::string, Tally> tallies_;
  Findings findings_;
};

}  // namespace

Result<Findings> Replay(const Scenario& scenario, const Observer& observer) {
  return Driver(scenario, observer).Run();
}

}  // namespace muster::simulate
