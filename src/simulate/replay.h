#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "core/config.h"
#include "core/records.h"
#include "simulate/statistics.h"
#include "simulate/workload.h"

// Runs a workload through a real core in virtual time, playing its server and its workers.
namespace muster::simulate {

constexpr Duration kLongestSimulation = std::chrono::years(100);
constexpr std::size_t kMaxExamples = 5;

struct Scenario {
  std::vector<core::WorkerProfile> workers;
  std::vector<Job> jobs;
  std::optional<core::TreeConfig> tree;  // Without one, as a server with no queue file.
  core::Config config;                   // Its lease and its arrival window do not count.
};

struct Start {
  const Job& job;
  std::uint64_t member = 0;  // Its rank in a gang, or its number in an array.
  Duration at{0};
  const std::string& worker;
  CardSet cards = 0;
};

struct Observer {
  // In order of time. A task that is preempted starts more than once.
  std::function<void(const Start&)> on_start;
  // After each instant, with the part of the work that is behind it, from 0 to 1.
  std::function<void(double done, Duration now)> on_progress;
};

// Jobs that one thing went wrong for.
struct Setbacks {
  struct Example {
    const Job* job = nullptr;
    std::string why;
  };
  std::size_t jobs = 0;
  std::vector<Example> examples;  // The first kMaxExamples.
};

struct Findings {
  Duration span{0};  // From the first submission to the last submission, start or end.
  std::vector<QueueSummary> queues;
  Setbacks refused;
  Setbacks diverted;  // To another queue than they asked for.
  Setbacks stuck;     // Still waiting when nothing more could happen.
};

// The findings point into the scenario.
Result<Findings> Replay(const Scenario& scenario, const Observer& observer);

}  // namespace muster::simulate
