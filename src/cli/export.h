#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "cli/context.h"
#include "muster/client.h"

namespace muster::cli {

// Prints history as a workload, a page at a time: a row for each gang or task that has run.
class Export {
 public:
  Export(const Context& context, Client& client) : context_(context), client_(client) {}

  // Oldest first.
  Result<> Add(const google::protobuf::RepeatedPtrField<v1::Job>& jobs);
  // Says what was left out, and returns the exit code.
  [[nodiscard]] int Finish() const;

 private:
  Result<> AddTasks(const v1::Job& job);
  Result<> AddGang(const v1::Job& job);
  std::string Line(const v1::Job& job, const std::string& id, Duration run);

  const Context& context_;
  Client& client_;
  bool has_begun_ = false;
  std::optional<std::int64_t> first_submitted_ms_;
  std::uint64_t tasks_not_run_ = 0;
  std::uint64_t forbidden_jobs_ = 0;
  std::uint64_t mixed_gangs_ = 0;
};

}  // namespace muster::cli
