#include "core/pool.h"

namespace muster::core {
namespace {

using Steps = std::vector<std::pair<std::string, PlanStep::Action>>;

Steps Brief(const std::vector<PlanStep>& plan) {
  Steps steps;
  for (const PlanStep& step : plan) steps.emplace_back(step.path, step.action);
  return steps;
}

TEST(Reshaping, ABusyLeafBecomesAParentAndNoJobIsTouched) {
  Pool pool;
  pool.Apply(
      TreeOf({{.path = "root.a", .settings = {.max = Cpus(2)}, .admins = {.users = {"lead"}}}}));
  pool.Join("w", 4);
  const JobId job = pool.SubmitTo("root.a", 4);
  const std::vector<Pool::Given> running = pool.Step();
  const QueueView root = pool.View("root");

  const TreeConfig next = TreeOf({{.path = "root.a"}, {.path = "root.a.spark"}});
  const Steps expected = {{"root.a", PlanStep::Action::kPreserve},
                          {"root.a", PlanStep::Action::kChange},
                          {"root.a.spark", PlanStep::Action::kAdd}};
  EXPECT_EQ(Brief(pool.core.PlanTree({.config = next})), expected);
  EXPECT_EQ(pool.QueueOf(job), "root.a");
  EXPECT_EQ(Brief(pool.Apply(next)), expected);
  EXPECT_TRUE(pool.Step().empty()) << "it keeps its maximum";
  EXPECT_TRUE(pool.changes.jobs.empty() && pool.changes.orders.empty());
  EXPECT_EQ(pool.QueueOf(job), "root.preserved.a");
  EXPECT_EQ(pool.View("root").used, root.used);
  EXPECT_EQ(pool.View("root").counts, root.counts);
  EXPECT_TRUE(Administers(pool.changes.tree.value().config, "root.preserved.a", {.user = "lead"}));

  for (const Pool::Given& given : running) pool.Finish(given);
  for (const Pool::Given& given : pool.Step()) pool.Finish(given);
  pool.Step();
  EXPECT_EQ(pool.Counts(job).succeeded, 4);
  EXPECT_EQ(pool.changes.tree.value().config, next);
}

TEST(Reshaping, AParentBecomesALeafAndItsChildrenStillShareItsMaximumAndLimits) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.p",
                      .settings = {.max = Cpus(4)},
                      .limits = {{.users = {"*"}, .max = Cpus(3)}}},
                     {.path = "root.p.fixed"}}));
  const JobId fixed =
      pool.SubmitTo("root.p.fixed", 9, Needing(1), {.owner = {.user = "ann"}, .priority = 1});
  const JobId dynamic =
      pool.SubmitTo("root.p.on.demand", 9, Needing(1), {.owner = {.user = "bob"}});
  pool.Apply(TreeOf({{.path = "root.p"}}));
  pool.Join("w", 20);
  pool.Step();
  EXPECT_EQ(pool.QueueOf(dynamic), "root.preserved.p.on.demand");
  EXPECT_EQ(pool.Counts(fixed).assigned, 3);
  EXPECT_EQ(pool.Counts(dynamic).assigned, 1);
}

TEST(Reshaping, ThePathOfAMovedLeafCanBeUsedAndMovedAgain) {
  Pool pool;
  std::vector<std::string> homes;
  for (int round = 0; round < 2; ++round) {
    pool.Apply(TreeOf({{.path = "root.a"}}));
    const JobId job = pool.SubmitTo("root.a", 1);
    pool.Apply(TreeOf({}), Removal::kPreserve);
    pool.Step();
    homes.push_back(pool.QueueOf(job));
  }
  EXPECT_EQ(homes, (std::vector<std::string>{"root.preserved.a", "root.preserved.a~2"}));
  const TreeConfig later = TreeOf({{.path = "root.a", .admins = {.groups = {"leads"}}}});
  EXPECT_TRUE(Administers(later, homes[1], {.groups = {"leads"}}));
  EXPECT_FALSE(Administers(later, "root.preserved.ab", {.groups = {"leads"}}));
}

TEST(Reshaping, ARemovedQueueDrainsWithItsDynamicChildrenAndCanBeRestored) {
  const TreeConfig full =
      TreeOf({{.path = "root.idle"},
              {.path = "root.p", .is_parent = true, .child_template = {.max = Cpus(1)}}});
  Pool pool;
  pool.Apply(full);
  const JobId job = pool.SubmitTo("root.p.x", 2);
  EXPECT_EQ(Brief(pool.Apply(TreeOf({}))), (Steps{{"root.idle", PlanStep::Action::kRemove},
                                                  {"root.p", PlanStep::Action::kDrain}}));
  for (const char* queue : {"root.p.x", "root.p.y"}) {
    EXPECT_EQ(pool.core.Submit({.queue = queue, .groups = {{}}}).error().code, Code::kConflict);
  }
  pool.Join("w", 4);
  EXPECT_EQ(pool.Step().size(), 1);
  EXPECT_EQ(Brief(pool.Apply(full)),
            (Steps{{"root.idle", PlanStep::Action::kAdd}, {"root.p", PlanStep::Action::kRestore}}));
  EXPECT_FALSE(pool.View("root.p.x").draining);
  EXPECT_TRUE(pool.Apply(full).empty());

  pool.Apply(TreeOf({}));
  pool.core.Cancel(job, std::nullopt);
  pool.Step();
  pool.Obey();
  pool.Step();
  EXPECT_EQ(pool.core.Queues().queues.size(), 1);
}

TEST(Reshaping, ADynamicQueueFollowsTheTemplateAndGoesWithItsLastJob) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root", .child_template = {.max = Cpus(1)}}}));
  pool.Join("w", 4);
  pool.SubmitTo("root.x", 2);
  const Pool::Given first = pool.Step().at(0);
  pool.Apply(TreeOf({{.path = "root", .child_template = {.max = Cpus(2)}}}));
  pool.Finish(pool.Step().at(0));
  pool.Finish(first);
  pool.Step();
  EXPECT_EQ(pool.core.Queues().queues.size(), 1);
}

TEST(Reshaping, AStoredJobWhoseQueueIsNoLeafIsPreservedAtLoad) {
  Pool pool;
  const JobId job = pool.SubmitTo("root.a.b", 1);
  pool.Step();
  Snapshot repaired = Audit::DurableState(pool.core);
  repaired.tree.config = TreeOf({{.path = "root.a"}});
  Core core({}, repaired, pool.now);
  core.Step();
  EXPECT_EQ(core.TakeChanges().queues.at(0).path, core.FindJob(job)->queue);
  EXPECT_TRUE(IsWithin(core.FindJob(job)->queue, kPreservedQueue));
  EXPECT_TRUE(Audit::Recount(core));
}

TEST(Reshaping, ALoweredMaximumRecallsPrefetchedWork) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a"}}));
  pool.Join("w", 1, /*prefetch=*/3);
  pool.SubmitTo("root.a", 9);
  pool.Step();
  pool.Apply(TreeOf({{.path = "root.a", .settings = {.max = Cpus(1)}}}));
  pool.Step();
  pool.Obey();
  pool.Step();
  EXPECT_EQ(pool.View("root.a").counts, (QueueCounts{.jobs = 1, .running = 1, .queued = 8}));
}

TEST(Reshaping, AJobMovesByHandWithAllThatItHolds) {
  Pool pool;
  pool.Apply(
      TreeOf({{.path = "root"},
              {.path = "root.a"},
              {.path = "root.b", .settings = {.max_ready = 2}, .submitters = {.users = {"ann"}}}}));
  pool.Join("w", 2, /*prefetch=*/1);
  const JobId job = pool.SubmitTo("root.a", 9);
  pool.Step();
  EXPECT_EQ(pool.core.Move(job, "root.b", {.user = "bob"}).error().code, Code::kPermissionDenied);
  EXPECT_EQ(pool.core.Move(job, "root.c", {.is_admin = true}).error().code, Code::kNotFound);
  EXPECT_EQ(pool.core.Move(job, "root", {.is_admin = true}).error().code, Code::kInvalid);
  ASSERT_TRUE(pool.core.Move(job, "root.b", {.user = "ann"}));
  pool.Step();
  EXPECT_EQ(pool.View("root.a").counts, QueueCounts());
  EXPECT_EQ(pool.View("root.b").counts,
            (QueueCounts{.jobs = 1, .running = 2, .prefetched = 1, .queued = 2, .waiting = 4}));
  EXPECT_TRUE(pool.stopping.empty());
}

TEST(Reshaping, AFinishedJobWhoseQueueIsGoneIsRetriedOnlyOnceItHasAnother) {
  Pool pool;
  pool.Apply(TreeOf({{.path = "root.a"}}));
  const JobId job = pool.SubmitTo("root.a", 1);
  pool.core.Cancel(job, std::nullopt);
  pool.Apply(TreeOf({{.path = "root.b"}}));
  EXPECT_FALSE(pool.core.Retry(job, {.cancelled = true}, {}));
  ASSERT_TRUE(pool.core.Move(job, "root.b", {}));
  EXPECT_EQ(pool.core.Retry(job, {.cancelled = true}, {}), 1);
  pool.Step();
  EXPECT_EQ(pool.View("root.b").counts.queued, 1);
}

}  // namespace
}  // namespace muster::core
