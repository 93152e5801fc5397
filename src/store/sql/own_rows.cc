#include "store/sql/own_rows.h"

#include <algorithm>
#include <array>

#include "store/sql/decoding.h"

namespace muster::store::sql {
namespace {

// id, state, info, path
const char* QueryFor(const JobScan& scan) {
  const auto query = [](bool unfinished_only, bool newest_first) {
    return fmt::format(
        "SELECT id, state, info, path FROM jobs {} LEFT JOIN queues AS q ON q.partition = ?1 AND "
        "q.name = queue WHERE jobs.partition = ?1 AND {} AND id {} ?2 ORDER BY id {} LIMIT ?3",
        unfinished_only ? "INDEXED BY jobs_unfinished" : "",
        unfinished_only ? "phase != 3 AND +phase BETWEEN 1 AND 2" : "+phase BETWEEN 1 AND 3",
        newest_first ? "<" : ">", newest_first ? "DESC" : "");
  };
  static const std::array kQueries = {query(false, false), query(false, true), query(true, false),
                                      query(true, true)};
  return kQueries.at((scan.unfinished_only ? 2 : 0) + (scan.newest_first ? 1 : 0)).c_str();
}

OwnRow RowOf(const JobEdit& job) {
  OwnRow row{.state = job.state(), .info = job.info()};
  for (const stored::Edits::Group& group : job.groups()) {
    row.policy = group.policy();
    row.spec = group.spec();
  }
  for (const stored::Edits::Inputs& inputs : job.inputs()) row.input = inputs.body();
  for (const stored::Edits::Events& events : job.events()) row.events = events.body();
  return row;
}

JobRow JobOf(JobId id, std::string_view state, std::string_view info, std::string_view path) {
  return {.record = RecordOf(id, state, path), .info = Decoded<JobInfo>(info, "the name", id)};
}

}  // namespace

std::optional<OwnRow> OwnRows::FindRow(Database& db, JobId id) const {
  Rows rows = db.Query(
      "SELECT phase, state, info, CASE WHEN ?3 = 0 AND queue != '' THEN "
      "(SELECT path FROM queues WHERE partition = ?1 AND queues.name = queue) END, "
      "policy, spec, input, events FROM jobs WHERE partition = ?1 AND id = ?2",
      partition_, id, std::int64_t{pool_.is_salvaging()});
  if (!rows.Next()) return std::nullopt;
  const auto column = [&](int index) { return std::string(rows.Bytes(index)); };
  return OwnRow{.phase = rows.As<core::Phase>(0),
                .state = column(1),
                .info = column(2),
                .path = column(3),
                .policy = column(4),
                .spec = column(5),
                .input = column(6),
                .events = column(7)};
}

std::optional<OwnRow> OwnRows::Find(Database& db, JobId id) {
  if (std::optional<OwnRow> row = FindRow(db, id); row || !pool_.has_arrears()) return row;
  if (const Bundles::Found job = bundles_.Find(db, id)) return RowOf(*job);
  return FindRow(db, id);
}

std::optional<JobRow> OwnRows::FindJob(Database& db, JobId id) {
  const std::optional<OwnRow> row = Find(db, id);
  if (!row || row->phase == core::Phase::kDraft || row->phase == core::Phase::kExpired)
    return std::nullopt;
  return JobOf(id, row->state, row->info, row->path);
}

// A key makes another job only once the last has expired, by when that is in no bundle.
std::optional<JobId> OwnRows::FindByRepeatKey(Database& db, const std::string& user,
                                              const std::string& key) {
  if (pool_.has_arrears()) {
    if (const std::optional<JobId> id = bundles_.FindByRepeatKey(db, user, key)) return id;
  }
  return FirstJobId(db.Query(
      "SELECT id FROM jobs INDEXED BY jobs_by_key WHERE partition = ?1 AND \"user\" = ?2 AND "
      "repeat_key = ?3 AND repeat_key != '' AND phase BETWEEN 1 AND 3 ORDER BY id DESC LIMIT 1",
      partition_, user, key));
}

std::vector<JobRow> OwnRows::Scan(Database& db, JobScan scan) {
  if (scan.newest_first && scan.after == JobId{}) scan.after = core::kLastRank.job;
  std::vector<Bundles::Found> bundled;
  std::optional<Rows> pin;  // While one of its statements is at a row, SQLite shows one moment.
  if (pool_.has_arrears() && !scan.unfinished_only) {
    pin.emplace(db.Query("SELECT 1 FROM catalog")).Next();
    bundled = bundles_.Scan(db, scan);
  }
  const auto precedes = [&](JobId one, JobId other) {
    return scan.newest_first ? one > other : one < other;
  };

  std::vector<JobRow> jobs;
  Rows rows =
      db.Query(QueryFor(scan), partition_, scan.after, static_cast<std::int64_t>(scan.limit));
  bool has_row = rows.Next();
  for (auto next = bundled.begin();
       jobs.size() < scan.limit && (has_row || next != bundled.end());) {
    const JobEdit* job = next == bundled.end() ? nullptr : next->get();
    if (job != nullptr && (!has_row || precedes(JobId{job->id()}, rows.As<JobId>(0)))) {
      jobs.push_back(JobOf(JobId{job->id()}, job->state(), job->info(), ""));
      ++next;
    } else {
      jobs.push_back(JobOf(rows.As<JobId>(0), rows.Bytes(1), rows.Bytes(2), rows.Bytes(3)));
      has_row = rows.Next();
    }
  }
  return jobs;
}

std::vector<core::StoredJob> OwnRows::ScanLive(Database& db, JobId after, std::size_t limit) const {
  Rows rows = db.Query(
      "SELECT id, state, policy, (SELECT path FROM queues WHERE partition = ?1 AND queues.name = "
      "queue) FROM jobs INDEXED BY jobs_unfinished WHERE partition = ?1 AND phase != 3 AND "
      "+phase = 1 AND id > ?2 ORDER BY id LIMIT ?3",
      partition_, after, static_cast<std::int64_t>(limit));
  std::vector<core::StoredJob> jobs;
  jobs.reserve(limit);
  std::string last_policy;  // Of `group`. Jobs that came together tend to be alike.
  core::GroupRecord group;
  while (rows.Next()) {
    const auto id = rows.As<JobId>(0);
    core::StoredJob& job = jobs.emplace_back(RecordOf(id, rows.Bytes(1), rows.Bytes(3)));
    const std::string_view policy = rows.Bytes(2);
    if (policy.empty() || job.record.events > 0 || core::KeysNeedLines(job.record.routing))
      continue;
    if (policy != last_policy) group = LoneGroupOf(id, last_policy = policy);
    job.groups.emplace_back(group).job = id;
    job.ledger = core::Ledger(1);
  }
  return jobs;
}

}  // namespace muster::store::sql
