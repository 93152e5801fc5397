#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "core/records.h"
#include "simulate/cells.h"
#include "simulate/sheet.h"

// The two files of a simulation. docs/simulate.md describes their columns.
namespace muster::simulate {

constexpr std::size_t kMaxWorkers = 100'000;
constexpr std::size_t kMaxJobs = 2'000'000;

// One row of tasks: a single one, an array or a gang.
struct Job {
  std::string id;
  std::size_t line = 0;
  Duration submit{0};
  std::optional<Duration> run;  // Without one it never ends. The core is not told of it.
  Duration start_within{0};
  Numbers members;
  std::optional<core::GangRules> gang;
  core::Policy policy;
  std::int32_t priority = 0;
  core::Owner owner;
  std::string queue;  // The one that it asks for.
  std::map<std::string, std::string> tags;
};

// Both keep the order of the rows.
Result<std::vector<core::WorkerProfile>> ReadWorkers(const Sheet& sheet);
Result<std::vector<Job>> ReadJobs(const Sheet& sheet);

}  // namespace muster::simulate
