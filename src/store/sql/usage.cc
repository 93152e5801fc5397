#include "store/sql/usage.h"

#include <map>
#include <tuple>

#include "muster/stored/edits.pb.h"

namespace muster::store::sql {
namespace {

// In one transaction. Commits wait behind it.
constexpr std::int64_t kRowsPerFold = 512;
constexpr std::int64_t kMinutesPerDay = 24 * 60;

using Key = std::tuple<std::int64_t, std::string_view, std::string_view>;  // Minute, queue, user.

enum class Period : std::uint8_t { kMinute = 0, kDay = 1 };

std::int64_t MinuteOf(WallTime time) {
  return std::chrono::floor<std::chrono::minutes>(time.time_since_epoch()).count();
}

std::int64_t FirstOfItsDay(std::int64_t minute) { return minute - (minute % kMinutesPerDay); }

// queue, user, attempts, task, cpu, memory_gib, gpu
UsageRow UsageAt(const Rows& rows) {
  return {.queue = std::string(rows.Bytes(0)),
          .user = std::string(rows.Bytes(1)),
          .attempts = rows.Integer(2),
          .task_seconds = rows.Real(3),
          .cpu_seconds = rows.Real(4),
          .memory_gib_seconds = rows.Real(5),
          .gpu_seconds = rows.Real(6)};
}

void Add(Database& db, std::string_view partition, Period period, std::int64_t minute,
         const UsageRow& row) {
  db.Run(
      "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) "
      "ON CONFLICT (partition, is_day, minute, queue, \"user\") DO UPDATE "
      "SET attempts = usage.attempts + ?6, task = usage.task + ?7, cpu = usage.cpu + ?8, "
      "memory_gib = usage.memory_gib + ?9, gpu = usage.gpu + ?10",
      partition, period, minute, row.queue, row.user, row.attempts, row.task_seconds,
      row.cpu_seconds, row.memory_gib_seconds, row.gpu_seconds);
}

}  // namespace

void ListUsage(const std::vector<core::JobChange>& jobs, stored::Edits& edits) {
  std::map<Key, stored::Edits::Usage*> sums;
  for (const auto& [record, events, consumed] : jobs) {
    if (consumed.attempts == 0 || events.empty()) continue;
    const std::int64_t minute = MinuteOf(events.back().at);
    stored::Edits::Usage*& sum = sums[{minute, record.queue, record.owner.user}];
    if (sum == nullptr) {
      (sum = edits.add_usage())->set_minute(minute);
      sum->set_queue(record.queue);
      sum->set_user(record.owner.user);
    }
    sum->set_attempts(sum->attempts() + consumed.attempts);
    sum->set_task(sum->task() + InSeconds(consumed.task));
    sum->set_cpu(sum->cpu() + InSeconds(consumed.cpu));
    sum->set_memory_gib(sum->memory_gib() + InSeconds(consumed.memory_gib));
    sum->set_gpu(sum->gpu() + InSeconds(consumed.gpu));
  }
}

void AddUsage(Database& db, std::string_view partition, std::span<stored::Edits* const> commits) {
  std::map<Key, UsageRow> sums;
  for (const stored::Edits* commit : commits) {
    for (const stored::Edits::Usage& usage : commit->usage()) {
      const auto [entry, is_new] = sums.try_emplace({usage.minute(), usage.queue(), usage.user()});
      UsageRow& sum = entry->second;
      if (is_new) sum = {.queue = usage.queue(), .user = usage.user()};
      sum.attempts += usage.attempts();
      sum.task_seconds += usage.task();
      sum.cpu_seconds += usage.cpu();
      sum.memory_gib_seconds += usage.memory_gib();
      sum.gpu_seconds += usage.gpu();
    }
  }
  for (const auto& [key, sum] : sums) Add(db, partition, Period::kMinute, std::get<0>(key), sum);
}

std::vector<UsageRow> SumUsage(Database& db, const std::string& partition,
                               const UsageQuery& query) {
  const std::int64_t minute = MinuteOf(query.since);
  Rows rows = db.Query(
      "SELECT CASE WHEN ?4 = 1 THEN queue ELSE '' END, "
      "CASE WHEN ?5 = 1 THEN \"user\" ELSE '' END, CAST(sum(attempts) AS BIGINT), "
      "sum(task), sum(cpu), sum(memory_gib), sum(gpu) FROM ("
      "SELECT * FROM usage WHERE partition = ?1 AND is_day = 0 AND minute >= ?2 UNION ALL "
      "SELECT * FROM usage WHERE partition = ?1 AND is_day = 1 AND minute >= ?3"
      ") AS periods GROUP BY 1, 2 ORDER BY 1, 2",
      partition, minute, FirstOfItsDay(minute), std::int64_t{query.by_queue},
      std::int64_t{query.by_user});
  std::vector<UsageRow> sums;
  while (rows.Next()) sums.push_back(UsageAt(rows));
  return sums;
}

bool HasUsageToFold(Database& db, const std::string& partition, WallTime before) {
  return db
      .Query("SELECT 1 FROM usage WHERE partition = ?1 AND is_day = 0 AND minute < ?2 LIMIT 1",
             partition, FirstOfItsDay(MinuteOf(before)))
      .Next();
}

void FoldUsageSlice(Database& db, const std::string& partition, WallTime before) {
  std::vector<std::pair<std::int64_t, UsageRow>> slice;
  for (Rows rows =
           db.Query("SELECT queue, \"user\", attempts, task, cpu, memory_gib, gpu, minute "
                    "FROM usage WHERE partition = ?1 AND is_day = 0 AND minute < ?2 LIMIT ?3",
                    partition, FirstOfItsDay(MinuteOf(before)), kRowsPerFold);
       rows.Next();) {
    slice.emplace_back(rows.Integer(7), UsageAt(rows));
  }
  for (const auto& [minute, row] : slice) {
    Add(db, partition, Period::kDay, FirstOfItsDay(minute), row);
    db.Run(
        "DELETE FROM usage WHERE partition = ?1 AND is_day = 0 AND minute = ?2 AND queue = ?3 "
        "AND \"user\" = ?4",
        partition, minute, row.queue, row.user);
  }
}

bool SalvageUsage(Database& from, Database& to) {
  try {
    Rows rows = from.Query(
        "SELECT queue, \"user\", attempts, task, cpu, memory_gib, gpu, partition, is_day, minute "
        "FROM usage");
    while (rows.Next()) {
      if (rows.Bytes(0).empty() || rows.Bytes(1).empty() || rows.Bytes(7).empty()) return false;
      Add(to, rows.Bytes(7), rows.As<Period>(8), rows.Integer(9), UsageAt(rows));
    }
    return true;
  } catch (const Failure& failure) {
    if (failure.kind() != Failure::Kind::kDamagedPage) throw;
    return false;
  }
}

}  // namespace muster::store::sql
