#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "store/codec.h"
#include "store/sql/database.h"
#include "store/store.h"

// Rows as records. Each says which columns it wants, and throws if they are damaged.
namespace muster::store::sql {

inline Failure WrongChecksum(std::string_view what) {
  return {Failure::Kind::kDamagedRow, fmt::format("the checksum of {} is wrong", what)};
}

template <typename Record>
Record Decoded(std::string_view bytes, std::string_view what, JobId job) {
  Record record;
  if (Decode(bytes, record)) return record;
  throw WrongChecksum(fmt::format("{} of job {}", what, Number(job)));
}

// body
template <typename Record>
std::vector<Record> AllDecoded(Rows rows, std::string_view what) {
  std::vector<Record> records;
  while (rows.Next()) {
    if (Decode(rows.Bytes(0), records.emplace_back())) continue;
    throw WrongChecksum(what);
  }
  return records;
}

template <typename Tree>
std::optional<Tree> FirstTree(Rows rows) {
  if (!rows.Next()) return std::nullopt;
  if (Tree tree; Decode(rows.Bytes(0), tree)) return tree;
  throw WrongChecksum("a queue tree");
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

// `path` is from its leaf's row, or is empty if there is none.
inline core::JobRecord RecordOf(JobId id, std::string_view state, std::string_view path) {
  auto record = Decoded<core::JobRecord>(state, "the state", id);
  record.id = id;
  if (!path.empty()) record.queue = path;
  return record;
}

inline core::GroupRecord LoneGroupOf(JobId job, std::string_view policy) {
  return {.job = job, .count = 1, .policy = Decoded<core::Policy>(policy, "the policy", job)};
}

// first_task, tasks, policy
inline core::GroupRecord GroupAt(const Rows& rows, JobId job) {
  return {.job = job,
          .first = static_cast<TaskIndex>(rows.Integer(0)),
          .count = static_cast<std::uint32_t>(rows.Integer(1)),
          .policy = Decoded<core::Policy>(rows.Bytes(2), "the policy", job)};
}

// `ordinal` is that of the first in the body.
inline bool VisitBody(JobId job, std::uint64_t ordinal, std::string_view body,
                      const EventVisitor& visit) {
  for (auto& event : Decoded<std::vector<core::TaskEvent>>(body, "an outcome", job)) {
    if (!visit(ordinal++, event)) return false;
  }
  return true;
}

}  // namespace muster::store::sql
