#include <future>

#include <gmock/gmock.h>

#include "store/postgres/postgres_store.h"
#include "store/sample_writes.h"
#include "store/sql/copying.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch_postgres.h"

namespace muster::store::postgres {
namespace {

using testing::HasSubstr;

constexpr Duration kPatience = std::chrono::minutes(1);
constexpr ServerId kAnn{1};
constexpr ServerId kBob{2};

class PostgresTest : public testing::Test {
 protected:
  struct Server {
    std::unique_ptr<Catalog> catalog;
    std::unique_ptr<Store> store;

    [[nodiscard]] Membership& membership() const { return *catalog->membership(); }
    [[nodiscard]] Roll Beat() const { return membership().Beat("here", kPatience).value(); }
  };

  Result<std::unique_ptr<Catalog>> Open(ServerId id = {}) {
    return OpenCatalog({.url = postgres_.url(), .server = id});
  }
  Server Join(ServerId id) {
    Server server{.catalog = Open(id).value()};
    server.store = server.catalog->OpenPartition(kDefaultPartition);
    std::ignore = server.Beat();
    return server;
  }
  static Epoch Take(const Server& server, ServerId from) {
    server.membership().Transfer(kDefaultPartition, from, server.membership().self()).value();
    return server.store->TakeOver().value();
  }
  static void Run(Catalog& catalog, const char* sql) {
    catalog.pool()
        .Write([&](sql::Database& db) -> Result<> {
          db.Run(sql);
          return {};
        })
        .value();
  }

  ScratchPostgres postgres_;
};

TEST_F(PostgresTest, RefusesANewerFormatAndAnotherProgramsSchema) {
  const std::unique_ptr<Catalog> catalog = Open().value();
  Run(*catalog, "UPDATE muster_format SET version = 99");
  EXPECT_THAT(Open().error().message, HasSubstr("use a newer Muster"));
  Run(*catalog, "DROP TABLE muster_format");
  EXPECT_THAT(Open().error().message, HasSubstr("is not a Muster store"));
}

TEST_F(PostgresTest, ServersThatStartTogetherMakeOneSchema) {
  std::vector<std::future<bool>> opened(4);
  for (auto& each : opened)
    each = std::async(std::launch::async, [&] { return Open().has_value(); });
  for (auto& each : opened) EXPECT_TRUE(each.get());
}

TEST_F(PostgresTest, APartitionIsTakenOnlyFromAServerThatHasLeft) {
  const Server ann = Join(kAnn);
  const Server bob = Join(kBob);
  const Epoch first = Take(ann, {});
  ASSERT_TRUE(bob.membership().Transfer(kDefaultPartition, kAnn, kBob));
  EXPECT_THAT(bob.store->TakeOver().error().message, HasSubstr("owner"));

  const Roll::Server seen = bob.Beat().servers.front();
  std::ignore = ann.Beat();
  ASSERT_TRUE(bob.membership().Expel(seen));
  ASSERT_EQ(bob.Beat().servers.size(), 2);
  EXPECT_TRUE(ann.store->Commit(first, FinishedJob(1, 1)));

  ASSERT_TRUE(bob.membership().Expel(bob.Beat().servers.front()));
  const Epoch second = Take(bob, kAnn);
  // Its connections were ended too, which it may not have noticed yet.
  while (!ann.membership().Beat("here", kPatience) || !ann.store->ReadCounters()) {
  }
  EXPECT_EQ(ann.store->Commit(first, FinishedJob(2, 1)).error().code, Code::kConflict);
  EXPECT_THAT(ann.store->Confirm(first).error().message, HasSubstr("owner"));
  EXPECT_THAT(ann.store->TakeOver().error().message, HasSubstr("owner"));
  EXPECT_TRUE(bob.store->Confirm(second));
}

TEST_F(PostgresTest, AnOwnerThatFrozeInATransactionDoesNotHoldUpItsHeir) {
  const Server ann = Join(kAnn);
  const Server bob = Join(kBob);
  Take(ann, {});
  const Result<> frozen = ann.catalog->pool().Write([&](sql::Database& db) -> Result<> {
    db.Change("UPDATE partitions SET next_job = 50");
    MUSTER_TRY(bob.membership().Expel(bob.Beat().servers.front()));
    Take(bob, kAnn);
    return {};
  });
  EXPECT_EQ(frozen.error().code, Code::kUnavailable);
  EXPECT_EQ(bob.store->ReadCounters()->next_job, JobId{1});
}

TEST_F(PostgresTest, WhatWasCommittedOutlastsACrashAndNothingIsAcknowledgedDuringIt) {
  const Server ann = Join(kAnn);
  const Epoch epoch = Take(ann, {});
  ASSERT_TRUE(ann.store->Commit(epoch, FinishedJob(1, 1)));
  postgres_.Kill();
  EXPECT_EQ(ann.store->Commit(epoch, FinishedJob(2, 1)).error().code, Code::kUnavailable);
  postgres_.Start();
  EXPECT_EQ(ann.store->ScanJobs({.limit = 9}).value().size(), 1);
}

TEST_F(PostgresTest, TakesACopyOfSqliteWithItsNulls) {
  const Scratch scratch;
  const auto source = sqlite::OpenCatalog({.path = scratch / "muster.db"}).value();
  const std::unique_ptr<Store> before = source->OpenPartition(kDefaultPartition);
  const Epoch epoch = before->TakeOver().value();
  ASSERT_TRUE(before->Commit(epoch, {.new_drafts = {JobId{1}}}));
  ASSERT_TRUE(before->Commit(epoch, Consuming(2, "root.a", "ann", {})));
  sql::Copy(source->pool(), Open().value()->pool(), {}).value();

  const Server ann = Join(kAnn);
  EXPECT_GT(Take(ann, {}), epoch);
  EXPECT_EQ(ann.store->ExpiredJobs(9).value(), std::vector{JobId{1}});
  EXPECT_EQ(ann.store->FindJob(JobId{2}).value()->record,
            before->FindJob(JobId{2}).value()->record);
  EXPECT_EQ(ann.store->ReadUsage({}).value(), before->ReadUsage({}).value());
}

TEST(Postgres, NoMessageShowsAPassword) {
  for (const char* password : {"hunter2%zz", "a/hunter2", "a@hunter2", "hunter2/a/b"}) {
    const std::string url = fmt::format("postgresql://u:{}@127.0.0.1/db", password);
    const std::string message = OpenCatalog({.url = url}).error().message;
    EXPECT_THAT(message, HasSubstr("URL cannot be read"));
    EXPECT_THAT(message, testing::Not(HasSubstr("hunter2")));
  }
}

}  // namespace
}  // namespace muster::store::postgres
