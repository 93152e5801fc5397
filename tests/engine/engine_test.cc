// The engine's threads and the store's, with no gRPC, so that ThreadSanitizer can judge them.
#include "engine/engine.h"

#include <set>

#include <gtest/gtest.h>

#include "store/sqlite/sqlite_store.h"
#include "support/scratch.h"

namespace muster::engine {
namespace {

class Unwatched final : public Outside {
  void Dispatch(const store::Writes& /*writes*/) override {}
  void Publish(const store::Writes& /*writes*/) override {}
  void Reset(const Error& cause) override { ADD_FAILURE() << cause.message; }
  void Reloaded(const Result<>& /*outcome*/) override {}
};

Submission Keyed(int key) {
  return {.job = {.groups = {{.policy = {.resources = {.cpu_millis = 1000}}}}},
          .info = {.user = "ann", .key = std::to_string(key)},
          .specs = {{}}};
}

TEST(Engine, CallersThatRaceWithTheSameKeysGetTheSameJobsAndCanReadThem) {
  constexpr int kKeys = 300;
  constexpr int kKeysPerRead = 70;  // So that commits go into arrears, and reads settle them.
  const Scratch scratch;
  const auto store = store::sqlite::Open({.path = scratch / "muster.db"}).value();
  Unwatched outside;
  Engine engine(*store, {}, outside);
  ASSERT_TRUE(engine.Start());

  std::vector<std::vector<JobId>> seen(8);
  std::vector<std::jthread> callers;
  callers.reserve(seen.size());
  for (std::vector<JobId>& ids : seen) {
    callers.emplace_back([&] {
      for (int key = 1; key <= kKeys; ++key) {
        const auto submit = [&](Partition& partition) { return partition.Submit(Keyed(key)); };
        ids.push_back(engine.Call(submit, 1).value().id);
        EXPECT_TRUE(key % kKeysPerRead != 0 || store->FindJob(ids.back()).value());
      }
    });
  }
  callers.clear();
  engine.Stop();

  for (const std::vector<JobId>& ids : seen) EXPECT_EQ(ids, seen.front());
  EXPECT_EQ(store->LiveJobs(), seen.front());
  EXPECT_EQ(std::set(seen.front().begin(), seen.front().end()).size(), kKeys);
}

}  // namespace
}  // namespace muster::engine
