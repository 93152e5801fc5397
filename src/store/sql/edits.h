#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/arena.h>

#include "muster/stored/edits.pb.h"
#include "store/rows.h"
#include "store/sql/database.h"

namespace muster::store::sql {

using JobEdit = stored::Edits::Job;

// The rows of jobs, workers and usage that one or more commits write. They merge, so a job that
// comes and goes among them is written once.
class Edits {
 public:
  // Each adds a later commit.
  const stored::Edits& Add(const Writes& writes);
  const stored::Edits& Add(std::span<const JobEdit* const> jobs);
  // It throws if the bytes are damaged. `what` names them.
  const stored::Edits& AddPacked(std::string_view bytes, std::string_view what);
  void Add(Edits later);

  // One for each job, in order of id, for as long as this lives. It can be asked only once.
  std::vector<const JobEdit*> MergeJobs();
  // Both need an open transaction.
  void ApplyAllButJobs(Database& db, std::string_view partition) const;
  void Apply(Database& db, std::string_view partition);

 private:
  stored::Edits& AddCommit();

  std::vector<std::unique_ptr<google::protobuf::Arena>> arenas_;
  std::vector<stored::Edits*> commits_;
};

}  // namespace muster::store::sql
