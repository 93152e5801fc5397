#pragma once

#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "core/audit/audit.h"

namespace muster::core {

using namespace std::chrono_literals;

inline Policy Needing(std::int64_t cpus, Policy rest = {}) {
  rest.resources.cpu_millis = 1000 * cpus;
  return rest;
}

inline WorkerProfile Offering(std::string name, std::int64_t cpus, WorkerProfile rest = {}) {
  if (rest.node.empty()) rest.node = name;
  rest.address = name + ".example";
  rest.name = std::move(name);
  rest.incarnation = 1;
  rest.capacity.cpu_millis = 1000 * cpus;
  rest.runs_commands = true;
  return rest;
}

inline Quota Cpus(std::int64_t cpus) { return {{std::string(kCpu), 1000 * cpus}}; }

// These under a root that is open to all, unless they begin with a root of their own.
inline TreeConfig TreeOf(std::vector<QueueConfig> queues) {
  if (queues.empty() || queues.front().path != kRootQueue) {
    queues.insert(queues.begin(), {.path = "root", .submitters = {.everyone = true}});
  }
  for (QueueConfig& queue : queues) {
    queue.is_parent |=
        queue.path == kRootQueue || std::ranges::any_of(queues, [&](const QueueConfig& other) {
          return ParentOf(other.path) == queue.path;
        });
  }
  return {.queues = std::move(queues), .rules = {{{}}}};
}

// A core with the bookkeeping around it that scenarios need. It is audited at every step.
class Pool {
 public:
  struct Given {
    std::string worker;
    JobId job{};
    Grant grant;
    bool prefetched = false;
    std::shared_ptr<const Rendezvous> gang;
  };

  explicit Pool(const Config& config = {}) : core(config, {}, now) {}

  JobId Submit(std::uint32_t tasks, const Policy& policy = Needing(1), NewJob job = {}) {
    if (job.queue.empty()) job.queue = "root.default";
    job.groups = {{.count = tasks, .policy = policy}};
    return core.Submit(job).value();
  }

  JobId SubmitGang(std::vector<NewGroup> members, const GangRules& rules = {}, NewJob job = {}) {
    if (job.queue.empty()) job.queue = "root.default";
    job.groups = std::move(members);
    job.gang = rules;
    return core.Submit(job).value();
  }

  JobId SubmitTo(const std::string& queue, std::uint32_t tasks, const Policy& policy = Needing(1),
                 NewJob job = {}) {
    job.queue = queue;
    return Submit(tasks, policy, job);
  }

  std::vector<PlanStep> Apply(TreeConfig tree, Removal removal = Removal::kDrain) {
    return core.ApplyTree({.config = std::move(tree), .removal = removal, .revision = ++revision_});
  }

  // A blank one if there is no such queue.
  [[nodiscard]] QueueView View(const std::string& path) const {
    for (const QueueView& view : core.Queues().queues) {
      if (view.config.path == path) return view;
    }
    return {};
  }
  [[nodiscard]] std::int64_t Running(const std::string& path) const {
    return View(path).counts.running;
  }
  [[nodiscard]] std::string QueueOf(JobId id) const { return core.FindJob(id).value().queue; }

  void Join(const std::string& name, std::int64_t cpus, std::uint32_t prefetch = 0) {
    Join(Offering(name, cpus), prefetch);
  }

  void Join(const WorkerProfile& profile, std::uint32_t prefetch = 0,
            const std::vector<AttemptId>& held = {}) {
    const SessionId session = TakeNext(next_session_);
    names_[session] = profile.name;
    lines_[profile.name] = {.session = session, .prefetch = prefetch};
    Say(profile.name,
        {.hello = Hello{.profile = profile, .connection = Number(session), .held = held}});
  }

  void Say(const std::string& name, Sync sync) {
    sync.prefetch = lines_.at(name).prefetch;
    core.OnSync(lines_.at(name).session, std::move(sync));
  }
  void Finish(const Given& given, Reason reason = Reason::kNone) {
    Say(given.worker,
        {.finished = {{.attempt = given.grant.attempt, .outcome = {.reason = reason}}}});
  }
  // The workers do as they have been told.
  void Obey() {
    for (const Given& given : std::exchange(recalled, {}))
      Say(given.worker, {.given_back = {given.grant.attempt}});
    for (const Given& given : std::exchange(stopping, {}))
      Say(given.worker, {.finished = {{.attempt = given.grant.attempt, .stopped = true}}});
  }
  void SetPrefetch(const std::string& name, std::uint32_t depth) {
    lines_.at(name).prefetch = depth;
    Say(name, {});
  }
  void Disconnect(const std::string& name) { core.OnDisconnect(lines_.at(name).session); }

  // Returns the new grants, in order of attempt.
  std::vector<Given> Step() {
    core.Step();
    changes = core.TakeChanges();
    const Result<> recount = Audit::Recount(core);
    EXPECT_TRUE(recount) << recount.error().message;
    std::vector<Given> grants;
    orders.clear();
    for (const Orders& sent : changes.orders) {
      const std::string& name = names_.at(sent.session);
      orders[name] = sent;
      for (const Assignment& assignment : sent.assignments) {
        for (const Grant& grant : assignment.grants) {
          grants.push_back(granted_[grant.attempt] = {name, assignment.job, grant,
                                                      assignment.prefetched, assignment.gang});
        }
      }
      for (const AttemptId id : sent.stop) stopping.push_back(granted_.at(id));
      for (const AttemptId id : sent.recall) recalled.push_back(granted_.at(id));
    }
    std::ranges::sort(grants, {}, [](const Given& given) { return given.grant.attempt; });
    return grants;
  }

  // The workers of the new grants.
  using Names = std::vector<std::string>;
  Names StepTo() {
    Names names;
    for (const Given& given : Step()) names.push_back(given.worker);
    return names;
  }

  void Jump(Duration mono, Duration wall) {
    now = {.mono = now.mono + mono, .wall = now.wall + wall};
    core.SetTime(now);
  }

  // Time passes as it does for a server that is not stalled, while only `alive` send heartbeats.
  std::vector<Given> Pass(Duration time, const std::vector<std::string>& alive) {
    std::vector<Given> grants;
    for (; time > 0s; time -= 1s) {
      Jump(std::min<Duration>(time, 1s), std::min<Duration>(time, 1s));
      for (const std::string& name : alive) Say(name, {});
      std::ranges::copy(Step(), std::back_inserter(grants));
    }
    return grants;
  }

  [[nodiscard]] TaskCounts Counts(JobId id) const { return core.FindJob(id).value().counts; }
  [[nodiscard]] Reason LastReason() const {
    return changes.jobs.back().events.back().outcome.reason;
  }

  Now now{.mono = MonoTime(1h), .wall = WallTime(1000h)};
  Core core;
  Changes changes;  // Of the last step, as are the orders.
  std::map<std::string, Orders> orders;
  std::vector<Given> stopping;  // Until Obey.
  std::vector<Given> recalled;

 private:
  struct Line {
    SessionId session{};
    std::uint32_t prefetch = 0;
  };
  std::uint64_t revision_ = 0;
  SessionId next_session_{1};
  std::map<SessionId, std::string> names_;
  std::map<AttemptId, Given> granted_;
  std::map<std::string, Line> lines_;
};

}  // namespace muster::core
