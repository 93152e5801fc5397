#include <set>

#include "store/sql/copying.h"
#include "store/sqlite_fixture.h"

namespace muster::store::sqlite {
namespace {

TEST_F(SqliteTest, RefusesANewerFormatAndAnotherProgramsDatabase) {
  Close();
  Database(path_).RunScript("PRAGMA user_version = 2");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("use a newer Muster"));
  Database(path_).RunScript("PRAGMA application_id = 0");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("is not a Muster store"));
}

TEST_F(SqliteTest, TheFileShrinksAsJobsArePurged) {
  Commit(FinishedJob(1, 100'000));
  Commit({.changes = {.jobs = {{.record = {.id = JobId{1}, .phase = core::Phase::kExpired}}}}});
  while (!store_->ExpiredJobs(10).value().empty()) ASSERT_TRUE(store_->Purge({JobId{1}}));
  Reopen();
  EXPECT_LT(fs::file_size(path_), 120'000);
}

TEST_F(SqliteTest, TheMarkerCountsTheCommitsOfEveryPartitionAndOfTheCatalog) {
  ASSERT_TRUE(catalog_->WantTrees({{"gpu", TreeWith("root.a", 1)}}));
  const std::unique_ptr<Store> gpu = catalog_->OpenPartition("gpu");
  ASSERT_TRUE(gpu->Commit(gpu->TakeOver().value(), FinishedJob(1, 1)));
  Commit(FinishedJob(1, 1));
  EXPECT_EQ(ReadMarker(path_).batch, 3);
}

TEST_F(SqliteTest, ACopyKnowsOfEveryColumn) {
  std::set<std::string> copied = {"events.id", "partitions.owed_jobs", "arrears.partition",
                                  "arrears.body"};
  for (const sql::Table& table : sql::Tables()) {
    for (const sql::Column& column : table.columns)
      copied.insert(fmt::format("{}.{}", table.name, column.name));
  }
  std::set<std::string> present;
  Database db(path_);
  for (Rows rows = db.Query("SELECT t.name || '.' || c.name FROM sqlite_schema t, "
                            "pragma_table_info(t.name) c WHERE t.name NOT LIKE 'cache%' "
                            "AND t.name != 'bundles'");
       rows.Next();) {
    present.emplace(rows.Bytes(0));
  }
  EXPECT_EQ(copied, present);
}

}  // namespace
}  // namespace muster::store::sqlite
