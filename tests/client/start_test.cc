// What a server does at its start with the store that a crash left.

#include <gtest/gtest.h>

#include "server/server.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch.h"

namespace muster {
namespace {

TEST(Start, FinishesAnApplyThatNoCoreHadHeardOf) {
  const Scratch home;
  const auto open = [&] {
    return store::sqlite::OpenCatalog({.path = home / "muster.db"}).value();
  };
  const core::TreeChange change{
      .config = {.queues = {{.path = "root", .is_parent = true}, {.path = "root.a"}}},
      .revision = 1};
  ASSERT_TRUE(open()->WantTrees({{"default", change}, {"gpu", change}}));
  ASSERT_TRUE(
      server::Server::Start({.home = home / "", .listen = "127.0.0.1:0", .http = "127.0.0.1:0"}));
  for (const char* partition : {"default", "gpu"}) {
    EXPECT_EQ(open()->OpenPartition(partition)->ReadTree().value(),
              (core::TreeRecord{.config = change.config, .revision = 1}));
  }
}

}  // namespace
}  // namespace muster
