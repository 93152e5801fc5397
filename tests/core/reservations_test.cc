#include "core/pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

Policy Timed(std::int64_t cpus, Duration limit) { return Needing(cpus, {.time_limit = limit}); }

// A pool whose tasks end by themselves, on whole seconds.
class TickingPool : public Pool {
 public:
  void Add(const std::string& name, std::int64_t cpus, std::uint32_t prefetch = 0) {
    Join(name, cpus, prefetch);
    workers_.push_back(name);
  }
  JobId Lasting(Duration run, JobId job) {
    runs_[job] = run;
    return job;
  }

  // Places what can be placed, and then lets a second pass.
  void Tick() {
    for (const Given& given : Step()) {
      started.try_emplace(given.job, elapsed);
      running_.emplace(elapsed + runs_.at(given.job), given);
    }
    elapsed += 1s;
    Jump(1s, 1s);
    for (const std::string& name : workers_) Say(name, {});
    while (!running_.empty() && running_.begin()->first <= elapsed)
      Finish(running_.extract(running_.begin()).mapped());
    core.Committed(core.batch() - 1);
  }
  void TickUntil(Duration time) {
    while (elapsed < time) Tick();
  }
  [[nodiscard]] Duration StartOf(JobId job) const {
    return started.contains(job) ? started.at(job) : Duration::max();
  }
  [[nodiscard]] const std::optional<Reservation>& reservation() const {
    return core.parts().reserver.reservation();
  }

  Duration elapsed{0};
  std::map<JobId, Duration> started;

 private:
  Names workers_;
  std::map<JobId, Duration> runs_;
  std::multimap<Duration, Given> running_;
};

TEST(Smallest, GoesBySizeTimesTimeWithinAPriority) {
  Pool pool;
  pool.Join("w", 100);
  const JobId lengthy = pool.Submit(1, Timed(1, 10h));
  const JobId wide = pool.Submit(1, Timed(8, 1h));
  const JobId many = pool.Submit(5, Timed(1, 1h));
  const JobId small = pool.Submit(1, Timed(2, 1h));
  const JobId urgent = pool.Submit(1, Timed(8, 24h), {.priority = 1});
  std::vector<JobId> order;
  for (const Pool::Given& given : pool.Step()) order.push_back(given.job);
  order.erase(std::ranges::unique(order).begin(), order.end());
  EXPECT_EQ(order, (std::vector{urgent, small, many, wide, lengthy}));
}

TEST(Smallest, AJobWithNoTimeKeepsItsPlaceInBothDirections) {
  Pool pool;
  const std::vector<JobId> jobs = {pool.Submit(1, Timed(1, 2h)), pool.Submit(1, Timed(1, 1h)),
                                   pool.Submit(1), pool.Submit(1, Timed(1, 2s)),
                                   pool.Submit(1, Timed(1, 1s))};
  pool.Step();
  Core restarted({}, Audit::DurableState(pool.core), pool.now);
  restarted.OnSync(SessionId{1}, {.hello = {{Offering("w", 5), 1}}});
  restarted.Step();
  std::vector<JobId> order;
  const Changes changes = restarted.TakeChanges();
  for (const Assignment& assignment : changes.orders.at(0).assignments)
    order.push_back(assignment.job);
  EXPECT_EQ(order, (std::vector{jobs[1], jobs[0], jobs[2], jobs[4], jobs[3]}));
}

TEST(Smallest, NothingOvertakesAJobThatCameADayEarlier) {
  Pool pool;
  const JobId huge = pool.Submit(1, Timed(64, 1000h));
  pool.Jump(24h, 24h);
  pool.Submit(1, Timed(1, 1s));
  pool.Join("w", 64);
  EXPECT_EQ(pool.Step().at(0).job, huge);
}

struct Stream {
  const char* name;
  Duration limit;
  Duration run;
  std::int32_t big_priority;
  const char* big_queue;
  bool big_is_gang;
};
void PrintTo(const Stream& stream, std::ostream* out) { *out << stream.name; }

class SmallTasks : public testing::TestWithParam<Stream> {};

TEST_P(SmallTasks, DelayALargeOneByNoMoreThanTheDelayAndOneOfThem) {
  const Stream& stream = GetParam();
  TickingPool pool;
  pool.Add("w", 4);
  const JobId impossible = pool.Submit(1, Needing(5), {.priority = 9});
  JobId big{};
  while (pool.elapsed < 60s) {
    for (int i = 0; i < (pool.elapsed < 4s ? 1 : 3); ++i)
      pool.Lasting(stream.run, pool.Submit(1, Timed(1, stream.limit)));
    if (pool.elapsed == 3s) {
      const NewJob job{.queue = stream.big_queue, .priority = stream.big_priority};
      big = pool.Lasting(1s, stream.big_is_gang ? pool.SubmitGang({{4, Needing(1)}}, {}, job)
                                                : pool.Submit(1, Needing(4), job));
    }
    pool.Tick();
    ASSERT_TRUE(!pool.reservation() || pool.reservation()->job != impossible);
  }
  EXPECT_LE(pool.StartOf(big),
            3s + Config().reservation_delay + std::max(stream.limit, stream.run));
  EXPECT_GT(pool.started.size(), 15);
}

INSTANTIATE_TEST_SUITE_P(Streams, SmallTasks,
                         testing::Values(Stream{"Untimed", 0s, 10s, 1, "", false},
                                         Stream{"Timed", 3s, 2s, 0, "", false},
                                         Stream{"Gang", 0s, 3s, 0, "", true},
                                         Stream{"OtherQueue", 0s, 3s, 0, "root.other", false}));

TEST(Reservation, OthersBackfillOnlyIfTheyEndInTimeOrTakeRoomThatItCanSpare) {
  TickingPool pool;
  pool.Apply(TreeOf({{.path = "root.default"}}));
  pool.Add("w", 8);
  pool.Lasting(100s, pool.Submit(1, Timed(4, 100s)));
  const JobId big = pool.Lasting(1s, pool.Submit(1, Timed(7, 1s)));
  pool.TickUntil(10s);
  const JobId spare = pool.Lasting(500s, pool.Submit(1));
  const JobId untimed = pool.Lasting(1s, pool.Submit(1));
  const JobId too_long = pool.Lasting(1s, pool.Submit(1, Timed(1, 200s)));
  const JobId in_time = pool.Lasting(60s, pool.Submit(1, Timed(1, 60s)));
  const JobId to_the_second = pool.Lasting(90s, pool.Submit(1, Timed(2, 90s)));
  pool.TickUntil(110s);
  EXPECT_EQ(pool.StartOf(spare), 10s);
  EXPECT_EQ(pool.StartOf(in_time), 10s);
  EXPECT_EQ(pool.StartOf(to_the_second), 10s);
  EXPECT_EQ(pool.StartOf(big), 100s);
  EXPECT_EQ(pool.StartOf(untimed), 101s);
  EXPECT_EQ(pool.StartOf(too_long), 101s);
}

TEST(Reservation, MovesOffAWorkerWhoseTaskNeverEnds) {
  TickingPool pool;
  pool.Add("stuck", 4);
  pool.Lasting(1000h, pool.Submit(1));
  pool.Tick();
  pool.Add("busy", 4);
  pool.Lasting(7s, pool.Submit(1, Needing(4)));
  pool.Tick();
  JobId later{};
  while (pool.elapsed < 120s) {
    if (pool.elapsed == 20s) later = pool.Lasting(1s, pool.Submit(1, Needing(4)));
    pool.Lasting(7s, pool.Submit(1));
    pool.Tick();
  }
  EXPECT_LT(pool.StartOf(later), 60s);
}

TEST(Reservation, SurvivesTheSharesTurningAsTheRoomDrains) {
  TickingPool pool;
  pool.Add("w", 8);
  pool.Lasting(1000h, pool.SubmitTo("root.a", 1));
  for (int i = 0; i < 7; ++i) {
    pool.Lasting(7s, pool.SubmitTo("root.b", 1));
    pool.Tick();
  }
  pool.Lasting(7s, pool.SubmitTo("root.b", 1000));
  const JobId big = pool.Lasting(1s, pool.SubmitTo("root.a", 1, Needing(7)));
  pool.TickUntil(30s);
  EXPECT_LE(pool.StartOf(big), 7s + 2s + 7s);
}

TEST(Reservation, YieldsToAHigherPriorityAndIsLetGoOnCancel) {
  TickingPool pool;
  pool.Add("w", 4);
  pool.Lasting(1000s, pool.Submit(1, Timed(2, 1000s)));
  const JobId big = pool.Submit(1, Needing(4));
  pool.TickUntil(5s);
  const JobId plain = pool.Lasting(1s, pool.SubmitTo("root.b", 1));
  const JobId urgent = pool.Lasting(1s, pool.SubmitTo("root.c", 1, Needing(1), {.priority = 1}));
  pool.TickUntil(10s);
  pool.core.Cancel(big, std::nullopt);
  pool.Tick();
  EXPECT_EQ(pool.StartOf(urgent), 5s);
  EXPECT_EQ(pool.StartOf(plain), 10s);
}

TEST(Reservation, IsLetGoInTheStepInWhichItsHolderRunsOutOfQuota) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.default", .settings = {.max = Cpus(5)}}}));
  pool.Join("w", 4);
  pool.Submit(1, Timed(1, 1h));
  pool.Submit(1, Needing(4));
  pool.Pass(5s, {"w"});
  ASSERT_TRUE(pool.core.parts().reserver.reservation());
  pool.Submit(1, Needing(1), {.priority = 1});
  pool.Submit(1);
  EXPECT_EQ(pool.Step().size(), 2);
  EXPECT_FALSE(pool.core.parts().reserver.reservation());
}

TEST(Reservation, ABlockedTaskLendsItsPriorityToNoOtherWorkOfItsQueue) {
  Pool pool;
  pool.Apply(
      TreeOf({{.path = "root.a"}, {.path = "root.a.x"}, {.path = "root.a.y"}, {.path = "root.b"}}));
  pool.Join("w", 1);
  pool.SubmitTo("root.a.x", 1, Needing(5), {.priority = 9});
  pool.SubmitTo("root.a.y", 1, Needing(5), {.priority = 9});
  pool.SubmitTo("root.a.y", 1);
  const JobId next = pool.SubmitTo("root.b", 1, Needing(1), {.priority = 1});
  EXPECT_EQ(pool.Step().at(0).job, next);
}

TEST(Reservation, RecallsWhatIsPrefetchedOnItsWorker) {
  Pool pool;
  pool.Join("w", 2, /*prefetch=*/4);
  pool.SubmitTo("root.a", 100);
  const std::vector<Pool::Given> small = pool.Step();
  const JobId big = pool.SubmitTo("root.b", 1, Needing(2));
  pool.Pass(3s, {"w"});
  EXPECT_EQ(pool.recalled.size(), 4);
  pool.Obey();
  pool.Finish(small[0]);
  EXPECT_TRUE(pool.Step().empty());
  pool.Finish(small[1]);
  EXPECT_EQ(pool.Step().at(0).job, big);
}

TEST(Reservation, AsksToBeWokenWhenItIsDueAndThenSeldom) {
  Pool pool({.lease = 10'000h});
  const QueueSettings owed{.guaranteed = Cpus(2)};
  pool.Apply(TreeOf({{.path = "root.default", .settings = owed}}));
  pool.Join("w", 2);
  pool.Submit(1);
  pool.Submit(1, Needing(2));
  pool.Step();
  int steps = 0;
  for (const WallTime end = pool.now.wall + 1000h; pool.now.wall < end && steps < 100; ++steps) {
    const Duration wait = pool.core.TimeToNextStep().value();
    pool.Jump(wait, wait);
    pool.Step();
  }
  EXPECT_LT(steps, 40);
  EXPECT_TRUE(pool.core.parts().reserver.reservation());
}

// In first-come order, and with honest time limits, nothing can excuse a broken promise.
TEST(Reservation, KeepsItsPromiseOnRandomWorkloads) {
  std::size_t promises = 0;
  std::size_t backfills = 0;
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    Dice dice(seed);
    TickingPool pool;
    pool.Apply(TreeOf({{.path = "root.default"}}));
    for (int i = 0; i < 4; ++i) pool.Add(std::to_string(i), i == 0 ? 4 : dice.Between(2, 6));
    std::map<JobId, Duration> promised;
    std::size_t jobs = 0;
    while (pool.elapsed < 60s || pool.started.size() < jobs) {
      ASSERT_LT(pool.elapsed, 1h) << "seed " << seed;
      if (pool.elapsed < 60s) {
        const std::uint32_t limit = dice.Between(1, 30);
        const Policy policy = Timed(dice.Between(1, 2), limit * 1s);
        pool.Lasting(dice.Between(1, limit) * 1s,
                     dice.OneIn(3) ? pool.SubmitGang({{dice.Between(2, 4), policy}},
                                                     {.spread = dice.OneIn(2)})
                                   : pool.Submit(1, Timed(dice.Between(1, 4), policy.time_limit)));
        ++jobs;
      }
      pool.Tick();
      // An older job that was not yet due could still take the reservation over.
      const auto& held = pool.reservation();
      const bool is_oldest =
          held && std::distance(pool.started.begin(), pool.started.lower_bound(held->job)) + 1 ==
                      static_cast<std::int64_t>(Number(held->job));
      if (is_oldest) promised.try_emplace(held->job, held->plan.at - pool.now.wall + pool.elapsed);
    }
    for (const auto& [job, by] : promised) {
      ASSERT_LE(pool.StartOf(job), by) << "seed " << seed << ", job " << Number(job);
      backfills += pool.StartOf(JobId{Number(job) + 1}) < pool.StartOf(job) ? 1 : 0;
    }
    promises += promised.size();
  }
  EXPECT_GT(promises, 500);
  EXPECT_GT(backfills, 100);
}

TEST(StartDeadline, LetsAJobHaveOnePassHoweverShort) {
  Pool pool;
  pool.Join("w", 1);
  const JobId job = pool.Submit(2, Needing(1), {.start_within = 1ms});
  pool.Jump(5ms, 5ms);
  EXPECT_EQ(pool.Step().size(), 1);
  EXPECT_EQ(pool.Counts(job).failed, 1);
}

}  // namespace
}  // namespace muster::core
