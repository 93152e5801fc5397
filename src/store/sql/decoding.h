#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "store/codec.h"
#include "store/sql/database.h"
#include "store/store.h"

// Rows as records. Each says which columns it wants, and throws if they are damaged.
namespace muster::store::sql {

template <typename Record>
Record Decoded(const Rows& rows, int column, std::string_view what, JobId job) {
  Record record;
  if (Decode(rows.Bytes(column), record)) return record;
  throw Failure(Failure::Kind::kDamagedRow,
                fmt::format("the checksum of {} of job {} is wrong", what, Number(job)));
}

// body
template <typename Record>
std::vector<Record> AllDecoded(Rows rows, std::string_view what) {
  std::vector<Record> records;
  while (rows.Next()) {
    if (Decode(rows.Bytes(0), records.emplace_back())) continue;
    throw Failure(Failure::Kind::kDamagedRow, fmt::format("the checksum of {} is wrong", what));
  }
  return records;
}

template <typename Tree>
std::optional<Tree> FirstTree(Rows rows) {
  if (!rows.Next()) return std::nullopt;
  if (Tree tree; Decode(rows.Bytes(0), tree)) return tree;
  throw Failure(Failure::Kind::kDamagedRow, "the checksum of a queue tree is wrong");
}

inline std::vector<JobId> JobIds(Rows rows) {
  std::vector<JobId> ids;
  while (rows.Next()) ids.push_back(rows.As<JobId>(0));
  return ids;
}

inline std::optional<JobId> FirstJobId(Rows rows) {
  if (!rows.Next()) return std::nullopt;
  return rows.As<JobId>(0);
}

// id, state, any, and the path in its leaf's row if there is one
inline core::JobRecord RecordAt(const Rows& rows) {
  const auto id = rows.As<JobId>(0);
  auto record = Decoded<core::JobRecord>(rows, 1, "the state", id);
  record.id = id;
  if (const std::string_view path = rows.Bytes(3); !path.empty()) record.queue = path;
  return record;
}

// The same, with info as the third.
inline JobRow JobAt(const Rows& rows) {
  return {.record = RecordAt(rows),
          .info = Decoded<JobInfo>(rows, 2, "the name", rows.As<JobId>(0))};
}

// first_task, tasks, policy
inline core::GroupRecord GroupAt(const Rows& rows, JobId job) {
  return {.job = job,
          .first = static_cast<TaskIndex>(rows.Integer(0)),
          .count = static_cast<std::uint32_t>(rows.Integer(1)),
          .policy = Decoded<core::Policy>(rows, 2, "the policy", job)};
}

// any, ordinal, body
inline bool VisitRow(const Rows& rows, JobId job, const EventVisitor& visit) {
  std::uint64_t ordinal = rows.Integer(1);
  for (auto& event : Decoded<std::vector<core::TaskEvent>>(rows, 2, "an outcome", job)) {
    if (!visit(ordinal++, event)) return false;
  }
  return true;
}

}  // namespace muster::store::sql
