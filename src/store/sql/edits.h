#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/arena.h>

#include "muster/stored/edits.pb.h"
#include "store/rows.h"
#include "store/sql/database.h"

namespace muster::store::sql {

// The rows of jobs, workers and usage that one or more commits write. They merge, so a job that
// comes and goes among them is written once.
class Edits {
 public:
  // Each adds a later commit. A sealed one is false if its bytes are damaged.
  const stored::Edits& Add(const Writes& writes);
  [[nodiscard]] bool AddSealed(std::string_view bytes);
  void Clear();

  // In an open transaction. It merges the commits, so only Clear may follow.
  void Apply(Database& db, std::string_view partition);

  [[nodiscard]] std::size_t new_jobs() const;

 private:
  stored::Edits& AddCommit();
  void ApplyWorkers(Database& db, std::string_view partition) const;

  google::protobuf::Arena arena_;
  std::vector<stored::Edits*> commits_;
};

}  // namespace muster::store::sql
