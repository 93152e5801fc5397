#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/resources.h"
#include "base/time.h"

// What a simulation comes to, queue by queue.
namespace muster::simulate {

// An amount of each resource, or such an amount times seconds.
struct Amounts {
  double cpu = 0;
  double memory = 0;
  double gpu = 0;

  void Add(const Resources& resources, double times);
};

// From submission to the first start.
struct Waits {
  Duration mean{0};
  Duration median{0};
  Duration p95{0};
  Duration longest{0};
};

// Counts of tasks, where each member of a gang is one.
struct Tally {
  std::int64_t tasks = 0;
  std::int64_t refused = 0;
  std::int64_t stopped = 0;  // Attempts, by preemption.
  std::int64_t timed_out = 0;
  std::vector<Duration> waits;  // One for each task that started.
  Amounts held;
};

struct QueueSummary {
  std::string path;
  std::int64_t tasks = 0;
  std::int64_t started = 0;
  std::int64_t never_started = 0;  // With those that were refused.
  std::int64_t refused = 0;
  std::int64_t preempted = 0;
  std::int64_t timed_out = 0;
  std::optional<Waits> waits;
  // The part of the whole pool that it held, over the whole span. Nothing if either is 0.
  std::optional<double> cpu_utilisation;
  std::optional<double> memory_utilisation;
  std::optional<double> gpu_utilisation;
};

// Root first, and each queue covers its subtree.
std::vector<QueueSummary> Summarize(const std::map<std::string, Tally>& by_queue,
                                    const Amounts& capacity, Duration span);

}  // namespace muster::simulate
