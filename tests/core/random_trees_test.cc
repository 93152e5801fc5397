
#include "core/pool.h"
#include "support/random_tree.h"

namespace muster::core {
namespace {

// A busy pool with obedient workers. Every step recounts every sum.
class BusyPool {
 public:
  explicit BusyPool(std::uint64_t seed) : dice(seed) {
    for (const std::string& name : workers_) pool.Join(name, 4, dice.OneOf({0U, 3U}));
  }

  void Submit() {
    const Owner owner = RandomOwner(dice);
    const std::string asked = RandomQueuePath(dice);
    const Result<Placement> placed =
        pool.core.Place({.owner = owner, .asked_queue = asked, .tags = {}});
    if (!placed) return;
    const Policy policy = Needing(dice.OneOf({1, 1, 2, 4}), {.once = dice.OneIn(8)});
    const NewJob job{.owner = owner, .queue = placed->queue, .priority = dice.OneOf({0, 0, 0, 1})};
    jobs.push_back(dice.OneIn(5) ? pool.SubmitGang({{dice.Between(2, 3), Needing(1)}},
                                                   {.spread = dice.OneIn(2)}, job)
                                 : pool.Submit(dice.Between(1, 8), policy, job));
  }

  // Returns how many attempts were told to stop.
  std::size_t Tick() {
    std::ranges::copy(pool.Pass(250ms, workers_), std::back_inserter(held_));
    for (const auto* told : {&pool.stopping, &pool.recalled}) {
      for (const Pool::Given& gone : *told) {
        std::erase_if(held_, [&](const Pool::Given& given) {
          return given.grant.attempt == gone.grant.attempt;
        });
      }
    }
    const std::size_t stops = pool.stopping.size();
    pool.Obey();
    return stops;
  }

  void FinishSome() {
    std::erase_if(held_, [&](const Pool::Given& given) {
      if (!dice.OneIn(4)) return false;
      pool.Finish(given);
      return true;
    });
  }

  [[nodiscard]] bool AllSucceeded() const {
    return std::ranges::all_of(
        jobs, [&](JobId id) { return pool.Counts(id).succeeded == pool.core.FindJob(id)->tasks; });
  }

  Dice dice;
  Pool pool;
  std::vector<JobId> jobs;

 private:
  const std::vector<std::string> workers_ = {"w1", "w2", "w3"};
  std::vector<Pool::Given> held_;
};

// Those that the file speaks for: its own, and the dynamic ones below them.
std::vector<QueueConfig> ActiveQueues(const Core& core) {
  std::vector<QueueConfig> queues;
  for (const QueueView& view : core.Queues().queues) {
    if (!view.draining) queues.push_back(view.config);
  }
  return queues;
}

void ExpectAsAFreshStart(const Core& core, const TreeChange& change) {
  Pool fresh;
  fresh.core.ApplyTree(change);
  const std::vector<QueueConfig> active = ActiveQueues(core);
  for (const QueueConfig& queue : active) {
    if (queue.origin == QueueOrigin::kDynamic && !queue.is_parent) fresh.SubmitTo(queue.path, 1);
  }
  EXPECT_TRUE(active == ActiveQueues(fresh.core));
}

// Returns how many leaves moved.
std::int64_t Reshape(BusyPool& busy, const TreeChange& change) {
  Core& core = busy.pool.core;
  const QueueView root = busy.pool.View("root");
  const std::vector<WorkerRecord> workers = Audit::DurableState(core).workers;
  const std::vector<PlanStep> planned = core.PlanTree(change);
  const std::vector<PlanStep> done = core.ApplyTree(change);
  EXPECT_TRUE(std::ranges::equal(planned, done, {}, &PlanStep::moved_to, &PlanStep::moved_to));
  EXPECT_EQ(busy.pool.View("root").used, root.used);
  EXPECT_EQ(busy.pool.View("root").counts, root.counts);
  EXPECT_TRUE(Audit::DurableState(core).workers == workers) << "an attempt was disturbed";
  ExpectAsAFreshStart(core, change);
  return std::ranges::count(done, PlanStep::Action::kPreserve, &PlanStep::action);
}

TEST(RandomTrees, RestartNoTaskStrandNoneAndEqualAFreshStart) {
  std::int64_t moves = 0;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    SCOPED_TRACE(seed);
    BusyPool busy(seed);
    for (std::uint64_t revision = 1; revision <= 12; ++revision) {
      TreeChange change = RandomTreeChange(busy.dice, revision);
      change.config.preemption = change.config.quota_preemption = false;
      moves += Reshape(busy, change);
      for (int tick = 0; tick < 4; ++tick) {
        busy.Submit();
        busy.FinishSome();
        ASSERT_EQ(busy.Tick(), 0);
      }
    }
    for (int tick = 0; tick < 5000 && !busy.AllSucceeded(); ++tick) {
      busy.FinishSome();
      ASSERT_EQ(busy.Tick(), 0);
    }
    ASSERT_TRUE(busy.AllSucceeded());
    EXPECT_EQ(busy.pool.View("root.preserved").config.path, "");
  }
  EXPECT_GT(moves, 300);
}

// The rule of the order in plain arithmetic, for tasks of one CPU and one priority. Lower is first.
double Need(const QueueView& queue, std::int64_t used, std::int64_t capacity) {
  const auto guaranteed =
      static_cast<double>(queue.guaranteed.contains("cpu") ? queue.guaranteed.at("cpu") : 0);
  const double beyond = static_cast<double>(used) - guaranteed;
  if (beyond < 0) return beyond / guaranteed;
  if (queue.weight_millis == 0) return 1e6 + beyond;
  return beyond / static_cast<double>(capacity * queue.weight_millis) * 1000;
}

// By brute force: whether a leaf at or below the queue has a task that every maximum there allows.
bool CanTakeMore(const std::vector<QueueView>& queues, const QueueView& queue,
                 std::map<std::string, std::int64_t>& used) {
  const Quota& max = queue.config.settings.max;
  if (max.contains("cpu") && used[queue.config.path] + 1000 > max.at("cpu")) return false;
  return !queue.config.is_parent || std::ranges::any_of(queues, [&](const QueueView& child) {
    return ParentOf(child.config.path) == queue.config.path && CanTakeMore(queues, child, used);
  });
}

TEST(RandomTrees, EveryGrantGoesToTheNeediestSiblingAtEveryLevel) {
  constexpr std::int64_t kCpus = 40;
  std::size_t compared = 0;
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    Dice dice(seed);
    TreeChange change = RandomTreeChange(dice, 1);
    for (QueueConfig& queue : change.config.queues) {
      const QueueSettings drawn = queue.settings;
      queue.settings = {
          .guaranteed = drawn.guaranteed, .max = drawn.max, .weight_millis = drawn.weight_millis};
      queue.limits.clear();
    }
    Pool pool;
    pool.core.ApplyTree(change);
    for (const QueueConfig& queue : change.config.queues) {
      if (!queue.is_parent) pool.SubmitTo(queue.path, kCpus);
    }
    pool.Join("w", kCpus);
    const std::vector<QueueView> queues = pool.core.Queues().queues;
    std::map<std::string, std::int64_t> used;
    for (const Pool::Given& given : pool.Step()) {
      for (std::string path = pool.QueueOf(given.job); path != kRootQueue;
           path = std::string(ParentOf(path))) {
        const double need = Need(pool.View(path), used[path], 1000 * kCpus);
        for (const QueueView& other : queues) {
          if (ParentOf(other.config.path) != ParentOf(path) || !CanTakeMore(queues, other, used))
            continue;
          ASSERT_LE(need, Need(other, used[other.config.path], 1000 * kCpus) + 1e-8)
              << "seed " << seed;
          ++compared;
        }
      }
      for (std::string path = pool.QueueOf(given.job); !path.empty();
           path = std::string(ParentOf(path)))
        used[path] += 1000;
    }
  }
  EXPECT_GT(compared, 10'000);
}

TEST(RandomTrees, WithNoNewInputEvictionsStop) {
  std::size_t evictions = 0;
  for (std::uint64_t seed = 1; seed <= 400; ++seed) {
    BusyPool busy(seed);
    TreeChange change = RandomTreeChange(busy.dice, 1);
    for (QueueConfig& queue : change.config.queues) {
      queue.settings.preemption = PreemptionPolicy::kDefault;
      queue.settings.max_jobs = 0;
    }
    busy.pool.core.ApplyTree(change);
    for (int tick = 0; tick < 80; ++tick) {
      for (int i = 0; tick < 20 && i < 3; ++i) busy.Submit();
      const std::size_t stops = busy.Tick();
      ASSERT_TRUE(tick < 55 || stops == 0) << "seed " << seed;
      evictions += stops;
    }
  }
  EXPECT_GT(evictions, 100);
}

}  // namespace
}  // namespace muster::core
