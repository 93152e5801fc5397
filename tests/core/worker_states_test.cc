#include "core/pool.h"

namespace muster::core {
namespace {

using Names = Pool::Names;

WorkerProfile InRack(const std::string& name, const std::string& rack) {
  return Offering(name, 1, {.labels = {{"Rack", rack}, {"os", "linux"}}});
}

TEST(WorkerStates, DisablingByNameExpires) {
  Pool pool;
  pool.Join("w", 1);
  ASSERT_TRUE(pool.core.ChangeWorker("w", {.disabled = true, .expiry = 5s}));
  pool.Submit(1);
  EXPECT_TRUE(pool.Pass(4s, {"w"}).empty());
  EXPECT_EQ(pool.Pass(1s, {"w"}).size(), 1);
  EXPECT_FALSE(pool.changes.workers.at(0).status.disabled);
}

TEST(WorkerStates, ACordonCatchesLaterWorkersAndExpires) {
  Pool pool;
  pool.Join(InRack("a1", "A"));
  pool.Join(InRack("b1", "b"));
  const Labels labels = {{"os", "linux"}, {"rack", "a"}};
  EXPECT_EQ(pool.core.ChangeWorkers(labels, {.disabled = true, .expiry = 5s}).value().size(), 1);
  pool.Join(InRack("a2", "a"));
  pool.Submit(3);
  EXPECT_EQ(pool.StepTo(), Names{"b1"});
  EXPECT_EQ(pool.changes.cordons.value().size(), 1);
  EXPECT_EQ(pool.core.ChangeWorker("a2", {})->cordon.value().labels, labels);
  EXPECT_FALSE(pool.core.ChangeWorkers({{"rack", "a"}}, {}));
  EXPECT_EQ(Core({}, Audit::DurableState(pool.core), pool.now).Overview().disabled, 2);
  EXPECT_EQ(pool.Pass(5s, {"a1", "a2", "b1"}).size(), 2);
  EXPECT_TRUE(pool.changes.cordons.value().empty());
}

TEST(WorkerStates, TheOverviewCountsEachOnceAndALostOneIsRevivedOrForgotten) {
  Pool pool;
  const Names alive = {"assigned", "busy", "idle", "disabled"};
  for (const std::string& name : alive) pool.Join(name, 1);
  pool.Join("returns", 1);
  pool.Join("gone", 1);
  pool.Submit(2);
  pool.Say("busy", {.started = {pool.Step().at(1).grant.attempt}});
  ASSERT_TRUE(pool.core.ChangeWorker("disabled", {.disabled = true}));
  pool.Pass(31s, alive);
  const auto counts = [&] {
    const PoolView view = pool.core.Overview();
    return std::vector{view.registered, view.idle,     view.assigned,
                       view.busy,       view.disabled, view.lost};
  };
  EXPECT_EQ(counts(), (std::vector<std::int64_t>{4, 1, 1, 1, 1, 2}));
  pool.Join("returns", 1);
  pool.Jump(0s, kLostWorkerMemory);
  pool.Step();
  EXPECT_EQ(counts(), (std::vector<std::int64_t>{5, 2, 1, 1, 1, 0}));
}

TEST(WorkerStates, TheArchiveDropsItsOldestWhenItIsFull) {
  Pool pool;
  for (std::size_t i = 0; i <= kMaxLostWorkers; ++i) pool.Join(std::to_string(i), 1);
  for (int i = 0; i < 4; ++i) {
    pool.Jump(10s, 10s);
    pool.core.Step();
  }
  EXPECT_EQ(pool.core.Overview().lost, kMaxLostWorkers);
  EXPECT_TRUE(pool.core.Workers({.name = "0"}).empty());
}

TEST(Demand, CountsSingleTasksAndWholeGangsUnderTheirBestClassOrTheirOwnShape) {
  Pool pool;
  pool.Join("small", 1);
  pool.Join("large", 4);
  pool.Submit(5);
  pool.Step();
  for (int i = 0; i < 20; ++i) pool.Submit(1);
  const JobId gang = pool.SubmitGang({{2, Needing(1)}, {3, Needing(3)}});
  pool.Submit(2, Needing(8, {.constraints = {.where = {{"os", {"bsd", "mac"}}}}}));
  pool.Step();
  using Row = std::array<std::int64_t, 4>;
  const auto rows = [&] {
    std::vector<Row> all;
    for (const Demand& demand : pool.core.Overview().demand)
      all.push_back(
          {demand.capacity.cpu_millis, demand.workers, demand.tasks, demand.resources.cpu_millis});
    return all;
  };
  EXPECT_EQ(rows(),
            (std::vector<Row>{{1000, 1, 22, 22'000}, {4000, 1, 3, 9000}, {8000, 0, 2, 16'000}}));
  EXPECT_EQ(pool.core.Overview().demand.back().labels.at("os"), "bsd|mac");
  pool.core.Cancel(gang, std::nullopt);
  EXPECT_EQ(rows(), (std::vector<Row>{{1000, 1, 20, 20'000}, {8000, 0, 2, 16'000}}));
}

}  // namespace
}  // namespace muster::core
