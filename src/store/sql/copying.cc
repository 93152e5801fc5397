#include "store/sql/copying.h"

#include <algorithm>
#include <deque>
#include <map>
#include <string>

#include <fmt/format.h>

#include "store/sql/arrears.h"
#include "store/sql/bundles.h"
#include "store/sql/layout.h"

namespace muster::store::sql {
namespace {

using Type = Column::Type;

// Rows that can be a megabyte each.
constexpr std::int64_t kFewRows = 16;

struct Statements {
  std::string clear;
  std::string first_page;
  std::string next_page;  // Empty if there is only one.
  std::string insert;
};

Statements StatementsOf(const Table& table) {
  std::vector<std::string> names;
  std::vector<std::string> marks;
  for (const Column& column : table.columns) {
    names.push_back(fmt::format(R"("{}")", column.name));
    marks.push_back(fmt::format("?{}", names.size()));
  }
  const auto list = [](const std::vector<std::string>& words, std::size_t count) {
    return fmt::format("{}", fmt::join(std::span(words).first(count), ", "));
  };
  const std::string select =
      fmt::format("SELECT {} FROM {}", list(names, names.size()), table.name);
  Statements statements{
      .clear = fmt::format("DELETE FROM {}", table.name),
      .first_page = select + (table.name == "tokens" ? " ORDER BY rowid" : ""),
      .insert = fmt::format("INSERT INTO {} ({}) VALUES ({})", table.name,
                            list(names, names.size()), list(marks, marks.size()))};
  if (table.key_columns == 0) return statements;
  const std::string key = list(names, table.key_columns);
  const std::string page = fmt::format(" ORDER BY {} LIMIT {}", key, table.page_rows);
  statements.first_page = select + page;
  statements.next_page =
      fmt::format("{} WHERE ({}) > ({}){}", select, key, list(marks, table.key_columns), page);
  return statements;
}

// One for each of Tables(). They last, as a Database needs.
const std::vector<Statements>& AllStatements() {
  static const std::vector<Statements> kAll = [] {
    std::vector<Statements> all;
    for (const Table& table : Tables()) all.push_back(StatementsOf(table));
    return all;
  }();
  return kAll;
}

// A row that outlasts its query. To move it leaves its bytes where they are.
struct Row {
  std::deque<std::string> bytes;
  std::vector<Value> values;
};

Row RowAt(const Rows& rows, const Table& table) {
  Row row;
  for (int index = 0; const Column& column : table.columns) {
    Value& value = row.values.emplace_back(std::monostate());
    const int at = index++;
    if (rows.IsNull(at)) continue;
    switch (column.type) {
      case Type::kInteger: value = rows.Integer(at); break;
      case Type::kReal: value = rows.Real(at); break;
      case Type::kText: value = std::string_view(row.bytes.emplace_back(rows.Bytes(at))); break;
      case Type::kBlob: value = Blob{row.bytes.emplace_back(rows.Bytes(at))}; break;
    }
  }
  return row;
}

// Empty at the end. It follows `before`, unless that is empty.
std::deque<Row> ReadPage(Database& db, const Table& table, const Statements& statements,
                         const std::deque<Row>& before) {
  if (!before.empty() && statements.next_page.empty()) return {};
  Rows rows = before.empty()
                  ? db.Query(statements.first_page.c_str())
                  : db.QueryWith(statements.next_page.c_str(),
                                 std::span(before.back().values).first(table.key_columns));
  std::deque<Row> page;
  while (rows.Next()) page.push_back(RowAt(rows, table));
  return page;
}

bool IsAboutBlobs(const Table& table, const Row& row) {
  return table.name == "settings" && std::get<std::string_view>(row.values[0]).starts_with("blobs");
}

bool IsUsed(Database& db) {
  return db.QueryInteger("SELECT count(*) FROM partitions WHERE epoch > 0") > 0;
}

// A failure of either database would be taken for the target's, so the source's is set aside.
Result<> CopyTables(Database& from, Database& to, std::optional<Failure>& source_failure) {
  for (std::size_t i = 0; i < Tables().size(); ++i) {
    const Table& table = Tables()[i];
    const Statements& statements = AllStatements()[i];
    if (table.name != "settings") to.Run(statements.clear.c_str());
    std::deque<Row> page;
    do {
      try {
        page = ReadPage(from, table, statements, page);
      } catch (const Failure& failure) {
        source_failure = failure;
        return Fail(Code::kInternal, "the source failed");
      }
      for (const Row& row : page) {
        if (!IsAboutBlobs(table, row)) to.RunWith(statements.insert.c_str(), row.values);
      }
    } while (!page.empty());
  }
  return {};
}

// The copy has neither bundles nor arrears, since it may be PostgreSQL.
Result<> SettleIntoCopy(Database& from, Database& to, std::optional<Failure>& source_failure) {
  std::map<std::string, Edits> owed;
  bool is_writing = false;
  try {
    VisitBundles(from, [&](std::string_view partition, Edits& edits) {
      is_writing = true;
      edits.Apply(to, partition);
      is_writing = false;
    });
    VisitArrears(from, [&](std::string_view partition, std::string_view packed) {
      owed[std::string(partition)].AddPacked(packed, kArrearsName);
    });
  } catch (const Failure& failure) {
    if (is_writing) throw;
    source_failure = failure;
    return Fail(Code::kInternal, "the source failed");
  }
  for (auto& [partition, edits] : owed) edits.Apply(to, partition);
  return {};
}

}  // namespace

const std::vector<Table>& Tables() {
  static const std::vector<Table> kTables = [] {
    const auto text = [](std::string_view name) { return Column{name, Type::kText}; };
    const auto blob = [](std::string_view name) { return Column{name, Type::kBlob}; };
    const auto real = [](std::string_view name) { return Column{name, Type::kReal}; };
    const Column partition = text("partition");
    const Column name = text("name");
    const Column body = blob("body");
    return std::vector<Table>{
        {"catalog", 0, {{"commits"}, {"first_job"}}},
        {"settings", 1, {name, blob("value")}},
        {"tokens", 0, {text("id"), body}},
        {"partitions", 1, {name, {"epoch"}, {"batch"}, {"next_job"}, {"next_attempt"}}},
        {"trees", 2, {partition, {"is_wanted"}, body}, kFewRows},
        {"queues",
         2,
         {partition, name, text("path"), {"parked_jobs"}, {"parked_tasks"}, {"shielded_below"}}},
        {"workers", 2, {partition, name, body}},
        {"cordons", 1, {partition, body}},
        {"deployments", 2, {partition, name, body}},
        {"versions", 3, {partition, text("deployment"), name, body}},
        {"fleets", 2, {partition, name, body}, kFewRows},
        {"members", 2, {partition, name, body}},
        {"jobs",
         2,
         {partition,
          {"id"},
          {"phase"},
          text("queue"),
          {"priority"},
          {"finished_at"},
          text("user"),
          name,
          text("repeat_key"),
          blob("state"),
          blob("info"),
          blob("policy"),
          blob("spec"),
          blob("input"),
          blob("events")},
         16 * kFewRows},
        {"task_groups",
         3,
         {partition,
          {"job"},
          {"first_task"},
          {"tasks"},
          blob("policy"),
          blob("spec"),
          text("upload")},
         4 * kFewRows},
        {"inputs", 3, {partition, {"job"}, {"first_task"}, body}, kFewRows},
        {"events", 3, {partition, {"job"}, {"ordinal"}, {"span"}, body}, 4 * kFewRows},
        {"blob_uses", 3, {partition, {"job"}, {"output"}, text("digest")}},
        {"usage",
         5,
         {partition,
          {"is_day"},
          {"minute"},
          text("queue"),
          text("user"),
          {"attempts"},
          real("task"),
          real("cpu"),
          real("memory_gib"),
          real("gpu")}},
        {"journal", 2, {partition, {"id"}, {"subject"}, name, text("user"), body}},
    };
  }();
  return kTables;
}

Result<bool> HasBeenUsed(Pool& pool) { return pool.Read(IsUsed); }

Result<> Copy(Pool& from, Pool& to, const Leap& leap) {
  return from.ReadSnapshot([&](Database& source) {
    std::optional<Failure> source_failure;
    Result<> copied = to.WriteAndMark([&](Database& target) -> Result<> {
      target.Run("UPDATE partitions SET epoch = epoch");  // So that no server begins meanwhile.
      if (IsUsed(target)) return Fail(Code::kAlreadyExists, "a server has run on the target");
      // Of the target's own settings, those that tie it to its blobs stay.
      target.Run("DELETE FROM settings WHERE name < 'blobs' OR name >= 'blobt'");
      MUSTER_TRY(CopyTables(source, target, source_failure));
      if (from.has_arrears()) MUSTER_TRY(SettleIntoCopy(source, target, source_failure));
      const auto skipped = static_cast<std::int64_t>(leap.skipped_jobs);
      target.Run("UPDATE catalog SET commits = commits + 1, first_job = first_job + ?1", skipped);
      target.Run(
          "UPDATE partitions SET epoch = epoch + 1, next_job = next_job + ?1, next_attempt "
          "= CASE WHEN next_attempt < ?2 THEN ?2 ELSE next_attempt END",
          skipped, leap.next_attempt);
      return {};
    });
    if (source_failure) throw Failure(*source_failure);
    return copied;
  });
}

Result<> VisitLogs(Pool& pool,
                   const std::function<Result<>(const std::string&, const BlobUse&)>& visit) {
  const auto index = std::ranges::find(Tables(), "blob_uses", &Table::name) - Tables().begin();
  std::deque<Row> page;
  do {
    MUSTER_ASSIGN(page, pool.Read([&](Database& db) {
      return ReadPage(db, Tables()[index], AllStatements()[index], page);
    }));
    for (const auto& [bytes, values] : page) {
      const auto job = static_cast<JobId>(std::get<std::int64_t>(values[1]));
      MUSTER_TRY(visit(bytes.front(), {.output = OutputAt(job, std::get<std::int64_t>(values[2])),
                                       .digest = bytes.back()}));
    }
  } while (!page.empty());
  return {};
}

}  // namespace muster::store::sql
