#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/arena.h>

#include "muster/stored/edits.pb.h"
#include "store/rows.h"
#include "store/sql/database.h"

namespace muster::store::sql {

// The rows of jobs, workers and usage that one or more commits write. They merge, so a job that
// comes and goes among them is written once.
class Edits {
 public:
  Edits() = default;
  explicit Edits(const Writes& writes);

  // With a checksum.
  [[nodiscard]] std::string Encode() const;
  // Adds those of a later commit. False if the bytes are damaged.
  [[nodiscard]] bool Append(std::string_view encoded);

  // In an open transaction. It can be done only once.
  void Apply(Database& db, std::string_view partition);

  [[nodiscard]] std::size_t bytes() const { return all_.ByteSizeLong(); }
  [[nodiscard]] std::size_t jobs() const { return all_.jobs_size(); }
  [[nodiscard]] std::size_t new_jobs() const;

 private:
  void ApplyWorkers(Database& db, std::string_view partition) const;

  google::protobuf::Arena arena_;
  stored::Edits& all_ = *google::protobuf::Arena::CreateMessage<stored::Edits>(&arena_);
};

}  // namespace muster::store::sql
