#include "core/pool.h"

namespace muster::core {
namespace {

using Names = Pool::Names;

class Gangs : public testing::Test {
 protected:
  void Join(int workers, std::int64_t cpus = 1) {
    for (; workers > 0; --workers) {
      alive_.push_back(fmt::format("w{}", alive_.size() + 1));
      pool_.Join(alive_.back(), cpus);
    }
  }

  // Three members, which have all started.
  std::vector<Pool::Given> Run(const Policy& policy) {
    Join(3);
    job_ = pool_.SubmitGang({{3, Needing(1, policy)}});
    std::vector<Pool::Given> members = pool_.Step();
    for (const Pool::Given& given : members)
      pool_.Say(given.worker, {.started = {given.grant.attempt}});
    return members;
  }

  [[nodiscard]] Phase phase() const { return pool_.core.FindJob(job_).value().phase; }

  Pool pool_;
  Names alive_;
  JobId job_{};
};

TEST_F(Gangs, OfTwoThatArriveTogetherOneGetsBothWorkers) {
  Join(2);
  const JobId first = pool_.SubmitGang({{2, Needing(1)}});
  const JobId second = pool_.SubmitGang({{2, Needing(1)}});
  const std::vector<Pool::Given> members = pool_.Step();
  EXPECT_EQ(pool_.Counts(first).assigned, 2);
  EXPECT_EQ(pool_.Counts(second).queued, 2);
  ASSERT_EQ(members.size(), 2);
  EXPECT_EQ(members[1].gang->peers, (Names{"w1.example", "w2.example"}));

  pool_.Finish(members[0]);
  EXPECT_TRUE(pool_.Step().empty());
  pool_.Finish(members[1]);
  EXPECT_NE(pool_.Step().at(1).gang->port, members[1].gang->port);
}

TEST_F(Gangs, NoMemberStartsAloneHoweverLongTheWait) {
  Join(3);
  const JobId job = pool_.SubmitGang({{5, Needing(1)}});
  EXPECT_TRUE(pool_.Pass(2min, alive_).empty());
  EXPECT_EQ(pool_.core.FindMisfit(job).value().cause, Explanation::Cause::kNoFit);
  EXPECT_FALSE(pool_.core.parts().reserver.reservation());
  Join(2);
  EXPECT_EQ(pool_.Step().size(), 5);
}

TEST_F(Gangs, SpanClassesAndTheChoosiestMembersChooseFirst) {
  pool_.Join(Offering("ssd", 2, {.labels = {{"disk", "ssd"}}}));
  pool_.Join("large", 4);
  pool_.Join("small", 1);
  const Policy choosy = Needing(2, {.constraints = {.where = {{"disk", {"ssd"}}}}});
  pool_.SubmitGang({{1, Needing(1)}, {2, Needing(2)}, {1, choosy}});
  EXPECT_EQ(pool_.StepTo(), (Names{"small", "large", "large", "ssd"}));
}

TEST_F(Gangs, SpreadOverNodesWithinOneRack) {
  const auto join = [&](const char* name, const char* node, const char* rack) {
    pool_.Join(Offering(name, 4, {.node = node, .labels = {{"rack", rack}}}));
  };
  join("a1", "n1", "a");
  join("a2", "n1", "a");
  join("b1", "n2", "b");
  pool_.Join("no-rack", 4);
  pool_.SubmitGang({{2, Needing(1)}}, {.spread = true, .same = "rack"});
  EXPECT_TRUE(pool_.Step().empty());
  join("b2", "n3", "B");
  EXPECT_EQ(pool_.StepTo(), (Names{"b1", "b2"}));
}

TEST_F(Gangs, EnterAReadyQueueThatIsTooShortForThem) {
  Pool pool({.max_ready = 2});
  pool.Join("w", 8);
  pool.SubmitGang({{2, Needing(1)}, {3, Needing(2)}});
  EXPECT_EQ(pool.Step().size(), 5);
}

TEST_F(Gangs, StopAndRetryTogetherEvenThoseThatHadSucceeded) {
  std::vector<Pool::Given> members = Run({.backoff = 2s, .retries = 1});
  pool_.Finish(members[0]);
  pool_.Finish(members[1], Reason::kExit);
  EXPECT_TRUE(pool_.Step().empty());
  ASSERT_EQ(pool_.stopping.size(), 1);
  pool_.Obey();
  EXPECT_TRUE(pool_.Pass(1s, alive_).empty());
  EXPECT_EQ(pool_.Counts(job_).waiting, 3);

  members = pool_.Pass(2s, alive_);
  ASSERT_EQ(members.size(), 3);
  for (const Pool::Given& given : members) EXPECT_EQ(given.grant.start, 2);
  pool_.Finish(members[2], Reason::kExit);
  pool_.Step();
  pool_.Obey();
  pool_.Step();
  EXPECT_EQ(pool_.LastReason(), Reason::kGang);
  EXPECT_EQ(pool_.Counts(job_).failed, 3);
  EXPECT_EQ(phase(), Phase::kDone);

  EXPECT_EQ(pool_.core.Retry(job_, {.failed = true}, {}).value(), 3);
  EXPECT_EQ(pool_.Step().at(2).grant.start, 3);
}

TEST_F(Gangs, SpendNoRetryOnMembersThatFailedBecauseAPeerWasLost) {
  const std::vector<Pool::Given> members = Run({.lost_retries = 1});
  pool_.Finish(members[0], Reason::kExit);
  pool_.Step();
  pool_.Say("w2", {.finished = {{.attempt = members[1].grant.attempt, .stopped = true}}});
  EXPECT_FALSE(pool_.core.Retry(job_, {.failed = true}, {}));
  pool_.Join("spare", 1);
  EXPECT_EQ(pool_.Pass(31s, {"w1", "w2", "spare"}).size(), 3);
}

TEST_F(Gangs, ToCancelOneMemberCancelsAllForGood) {
  const std::vector<Pool::Given> members = Run({.retries = 5});
  pool_.Finish(members[0], Reason::kExit);
  EXPECT_EQ(pool_.core.Cancel(job_, 1).stopping, 2);
  pool_.Finish(members[1]);
  pool_.Finish(members[2]);
  pool_.Step();
  EXPECT_EQ(phase(), Phase::kDone);
}

TEST_F(Gangs, ADrainOfOneWorkerMovesThemAllForFree) {
  Run({});
  ASSERT_TRUE(pool_.core.ChangeWorker("w1", {.disabled = true, .drain_deadline = 1s}));
  Join(1);
  pool_.Pass(1s, alive_);
  EXPECT_EQ(pool_.stopping.size(), 3);
  pool_.Obey();
  EXPECT_EQ(pool_.StepTo(), (Names{"w2", "w3", "w4"}));
}

TEST_F(Gangs, AGrantThatNeverArrivedIsSentAgainAndStopsNobody) {
  Join(2);
  pool_.SubmitGang({{2, Needing(1)}});
  const std::vector<Pool::Given> members = pool_.Step();
  pool_.Disconnect("w2");
  pool_.Join("w2", 1);
  const std::vector<Pool::Given> again = pool_.Step();
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again[0].grant.attempt, members[1].grant.attempt);
  EXPECT_EQ(again[0].gang->port, members[0].gang->port);
  EXPECT_TRUE(pool_.stopping.empty());
}

class PreemptionLoop : public Gangs, public testing::WithParamInterface<std::int64_t> {};

TEST_P(PreemptionLoop, SettlesAtTheGuaranteesWithNoEvictionWasted) {
  const QueueSettings owed{
      .guaranteed = Cpus(4), .preemption_delay = 1s, .weight_millis = GetParam()};
  pool_.Apply(TreeOf({{.path = "root.a", .settings = owed}, {.path = "root.b", .settings = owed}}));
  Join(4, 2);
  for (int i = 0; i < 4; ++i)
    pool_.SubmitGang({{2, Needing(1)}}, {.spread = true}, {.queue = "root.a"});
  ASSERT_EQ(pool_.Step().size(), 8);
  for (const std::uint32_t size : {6, 5, 4, 3})
    pool_.SubmitGang({{size, Needing(1)}}, {}, {.queue = "root.b"});

  std::size_t evictions = 0;
  for (int second = 0; second < 59; ++second) {
    pool_.Pass(1s, alive_);
    evictions += pool_.stopping.size();
    pool_.Obey();
  }
  EXPECT_EQ(evictions, 4);
  EXPECT_EQ(pool_.Running("root.a"), 4);
  EXPECT_EQ(pool_.Running("root.b"), 4);
}

INSTANTIATE_TEST_SUITE_P(Weights, PreemptionLoop, testing::Values(0, 1000, kMaxWeightMillis));

TEST_F(Gangs, AreNoVictimsIfTheirQueueWouldFallBelowItsGuarantee) {
  const QueueSettings owed{.guaranteed = Cpus(4), .preemption_delay = 1s};
  pool_.Apply(TreeOf({{.path = "root.a", .settings = owed}, {.path = "root.b", .settings = owed}}));
  Join(8);
  pool_.SubmitGang({{8, Needing(1)}}, {}, {.queue = "root.a"});
  pool_.Step();
  pool_.SubmitTo("root.b", 1);
  pool_.Pass(20s, alive_);
  EXPECT_TRUE(pool_.stopping.empty());
}

}  // namespace
}  // namespace muster::core
