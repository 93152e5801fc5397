#include <fcntl.h>

#include <gtest/gtest.h>

#include "base/file.h"
#include "store/codec.h"
#include "store/loading.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/database.h"
#include "store/sqlite/repair.h"
#include "store/sqlite/schema.h"
#include "support/scratch.h"

namespace muster::store::sqlite {
namespace {

namespace fs = std::filesystem;
using core::Phase;
using core::TaskEvent;

const std::string kDigest(64, 'a');

// A job whose tasks have all succeeded, in reverse order.
Writes FinishedJob(std::uint64_t number, std::uint32_t tasks, std::size_t input_bytes = 1) {
  const JobId id{number};
  Writes writes{
      .changes =
          {.counters = {.next_job = JobId{number + 1}},
           .jobs = {{.record = {.id = id, .phase = Phase::kDone, .tasks = tasks, .events = tasks}}},
           .groups = {{.job = id, .count = tasks}}},
      .blob_uses = {{.output = {.job = id}, .digest = kDigest}}};
  writes.new_jobs[id] = {.info = {.name = "it's \"named\"; --", .user = "u"},
                         .specs = {{0, {.has_inputs = true}}}};
  writes.inputs.push_back(
      std::make_shared<const InputChunk>(id, 0, std::vector(tasks, std::string(input_bytes, 'i'))));
  for (TaskIndex task = tasks; task-- > 0;) {
    writes.changes.jobs[0].events.push_back({.first = task, .state = core::TaskState::kSucceeded});
  }
  return writes;
}

class SqliteTest : public testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  void Reopen() {
    store_.reset();
    store_ = Open({.path = path_}).value();
    epoch_ = store_->TakeOver().value();
  }
  void Commit(const Writes& writes) { ASSERT_TRUE(store_->Commit(epoch_, writes)); }

  // The files as a crash would leave them, with the log not folded in.
  fs::path CopyAsCrashed() {
    fs::path copy = scratch_ / "crashed.db";
    fs::copy_file(path_, copy);
    fs::copy_file(LogPath(path_), LogPath(copy));
    fs::copy_file(MarkerPath(path_), MarkerPath(copy));
    return copy;
  }
  static void Zero(const fs::path& file, std::uint64_t offset, std::size_t size = 8192) {
    ASSERT_TRUE(WriteAt(OpenFile(file, O_WRONLY).value(), offset, std::string(size, '\0')));
  }

  const Scratch scratch_;
  const fs::path path_ = scratch_ / "muster.db";
  std::unique_ptr<Store> store_;
  Epoch epoch_{};
};

TEST_F(SqliteTest, FindsEventsByCursorAndByTask) {
  Commit(FinishedJob(1, 1000));
  std::vector<std::pair<std::uint64_t, TaskIndex>> seen;
  const auto collect = [&](std::uint64_t ordinal, const TaskEvent& event) {
    seen.emplace_back(ordinal, event.first);
    return true;
  };
  ASSERT_TRUE(store_->VisitEvents(JobId{1}, 998, collect));
  ASSERT_TRUE(store_->VisitEventsOf(JobId{1}, {.first = 255, .end = 257}, collect));
  EXPECT_EQ(seen, (decltype(seen){{998, 1}, {999, 0}, {743, 256}, {744, 255}}));
}

TEST_F(SqliteTest, ANameMeansTheUsersNewestJob) {
  Commit(FinishedJob(1, 1));
  Commit(FinishedJob(2, 1));
  EXPECT_EQ(store_->FindByName("u", "it's \"named\"; --").value(), JobId{2});
  EXPECT_EQ(store_->FindByName("other", "it's \"named\"; --").value(), std::nullopt);
}

TEST_F(SqliteTest, AnExpiredJobVanishesAtOnceAndIsPurgedInSlices) {
  Commit(FinishedJob(1, 100'000));
  Commit(FinishedJob(2, 1));
  const auto expire = [&](JobId id) {
    Commit({.changes = {.jobs = {{.record = {.id = id, .phase = Phase::kExpired}}}}});
  };
  expire(JobId{1});
  EXPECT_FALSE(store_->FindJob(JobId{1}).value());
  EXPECT_TRUE(store_->IsBlobUsed(kDigest).value());
  int slices = 0;
  for (; !store_->ExpiredJobs(10).value().empty(); ++slices) {
    ASSERT_TRUE(store_->Purge({JobId{1}}));
    Reopen();
    EXPECT_TRUE(store_->LiveJobs().value().empty());
  }
  EXPECT_GT(slices, 1);
  EXPECT_LT(fs::file_size(path_), 100'000);
  expire(JobId{2});
  EXPECT_FALSE(store_->IsBlobUsed(kDigest).value());
}

TEST_F(SqliteTest, ANewOwnerDropsTheDraftsOfTheOld) {
  Commit({.new_drafts = {JobId{1}}});
  EXPECT_TRUE(store_->ExpiredJobs(10).value().empty());
  Reopen();
  EXPECT_EQ(store_->ExpiredJobs(10).value(), std::vector{JobId{1}});
}

TEST_F(SqliteTest, RefusesANewerFormatAndAnotherProgramsDatabase) {
  store_.reset();
  Database(path_).RunScript("PRAGMA user_version = 2");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("use a newer Muster"));
  Database(path_).RunScript("PRAGMA application_id = 0");
  EXPECT_TRUE(Open({.path = path_}).error().message.contains("is not a Muster store"));
}

TEST_F(SqliteTest, ATornTailLosesNothing) {
  for (int job = 1; job <= 20; ++job) Commit(FinishedJob(job, 1));
  const fs::path copy = CopyAsCrashed();
  Zero(LogPath(copy), fs::file_size(LogPath(copy)));
  EXPECT_EQ(Open({.path = copy}).value()->ScanJobs({.limit = 100}).value().size(), 20);
}

TEST_F(SqliteTest, DamageInTheMiddleOfTheLogIsReportedEveryTimeUntilItIsRepaired) {
  for (int job = 1; job <= 20; ++job) Commit(FinishedJob(job, 1));
  const fs::path copy = CopyAsCrashed();
  const std::uint64_t frame = 32 + (100 * (24 + kPageBytes));
  Zero(LogPath(copy), frame + 10);
  for (int tries = 0; tries < 2; ++tries) {
    const Error error = Open({.path = copy}).error();
    EXPECT_EQ(error.code, Code::kDamaged);
    EXPECT_TRUE(error.message.contains(
        fmt::format("crashed.db-wal is damaged or missing from offset {}:", frame)))
        << error.message;
  }

  const Salvage salvage = Repair({.path = copy}, scratch_ / "originals").value();
  EXPECT_GT(salvage.jobs_kept, 0);
  EXPECT_EQ(salvage.jobs_kept + salvage.jobs_lost, 20);
  EXPECT_EQ(salvage.commits_lost, salvage.jobs_lost);
  EXPECT_TRUE(fs::exists(scratch_ / "originals/crashed.db-wal"));
  EXPECT_EQ(Open({.path = copy}).value()->ReadCounters()->next_job, JobId{21});
}

TEST_F(SqliteTest, DamageToAnyPageIsMetOrHarmlessAndRepairKeepsTheRest) {
  for (int job = 1; job <= 10; ++job) Commit(FinishedJob(job, 3, 3000));
  store_.reset();
  const auto read_all = [](const fs::path& path) -> Result<std::uint64_t> {
    MUSTER_ASSIGN(const auto store, Open({.path = path}));
    MUSTER_ASSIGN(const std::vector<JobRow> jobs, store->ScanJobs({.limit = 100}));
    for (const JobRow& job : jobs) {
      MUSTER_TRY(LoadJob(*store, job.record.id));
      MUSTER_ASSIGN(const InputChunk chunk, store->ReadInputs(job.record.id, 0));
      EXPECT_TRUE(chunk.inputs == std::vector(3, std::string(3000, 'i')));
    }
    return jobs.size();
  };
  int partly_saved = 0;
  for (std::uint64_t offset = 0; offset < fs::file_size(path_); offset += kPageBytes) {
    const Scratch place;
    const fs::path copy = place / "muster.db";
    fs::copy_file(path_, copy);
    fs::copy_file(MarkerPath(path_), MarkerPath(copy));
    Zero(copy, offset, kPageBytes);
    const Result<std::uint64_t> before = read_all(copy);
    EXPECT_TRUE(before ? *before == 10 : before.error().message.contains("muster repair"))
        << offset;

    const Result<Salvage> salvage = Repair({.path = copy}, place / "originals");
    ASSERT_TRUE(salvage) << offset << ": " << salvage.error().message;
    EXPECT_EQ(salvage->jobs_kept + salvage->jobs_lost, 10) << offset;
    EXPECT_EQ(read_all(copy), salvage->jobs_kept) << offset;
    if (salvage->jobs_kept == 9) ++partly_saved;
  }
  EXPECT_GT(partly_saved, 0);
}

TEST_F(SqliteTest, RepairLeavesASoundStoreAlone) {
  Commit(FinishedJob(1, 1));
  store_.reset();
  EXPECT_FALSE(Repair({.path = path_}, scratch_ / "originals")->was_damaged);
  EXPECT_FALSE(fs::exists(scratch_ / "originals"));
}

TEST(Codec, KeepsEveryFieldOfAnEventAndNoticesAnyChangedByte) {
  const std::vector<TaskEvent> events = {{.kind = TaskEvent::Kind::kClosed,
                                          .first = 1,
                                          .count = 2,
                                          .state = core::TaskState::kFailed,
                                          .at = WallTime(Duration(3)),
                                          .retry_at = WallTime(Duration(4)),
                                          .attempt = AttemptId{5},
                                          .worker = "w",
                                          .outcome = {.reason = core::Reason::kSignal,
                                                      .exit_code = 0,
                                                      .signal = 9,
                                                      .ran = Duration(6),
                                                      .peak_memory_bytes = 7,
                                                      .message = "m",
                                                      .result = std::string("\0\xff", 2),
                                                      .stdout_digest = "o",
                                                      .stderr_digest = "e"}}};
  const std::string bytes = Encode(events);
  std::vector<TaskEvent> decoded;
  ASSERT_TRUE(Decode(bytes, decoded));
  EXPECT_EQ(decoded, events);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 1;
    EXPECT_FALSE(Decode(changed, decoded)) << i;
  }
}

}  // namespace
}  // namespace muster::store::sqlite
