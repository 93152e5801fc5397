#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "base/time.h"
#include "core/records.h"

namespace muster::core {

struct Config {
  Duration lease = std::chrono::seconds(30);
  // Tasks in one leaf queue.
  std::int64_t max_ready = 1'000'000;
  std::int64_t max_arrivals = 10'000'000;
  // Jobs are read back from a leaf's arrival line this many at a time; twice as many stay in
  // memory.
  std::size_t arrival_window = 512;
  // Work in one step. What is left over waits for the next, so that commits keep flowing.
  std::size_t grants_per_step = 16'384;
  std::size_t timers_per_step = 4096;
  std::size_t keys_per_step = 32'768;  // That are tested against a ramp.
  // For a worker that lacks the label, and for a task that does not speak of it.
  Labels label_defaults;
  // How long a task finds no room before any is held for it.
  Duration reservation_delay = std::chrono::seconds(2);
  std::size_t max_versions = 100;  // In one deployment.
  // A canary that has work waiting, and no worker for this long, is withdrawn.
  Duration canary_patience = std::chrono::minutes(5);
  Duration fleet_interval = std::chrono::milliseconds(200);  // Between passes, at least.
  Duration build_linger =
      std::chrono::seconds(5);                     // A build with nothing to do stays open so long.
  Duration action_wait = std::chrono::minutes(1);  // For a worker that could run an action.
  Duration set_aside = std::chrono::seconds(5);    // After a worker's fault. It doubles with each.
};

// Submissions that would pass these are refused, since a placement pass visits every lane.
constexpr std::size_t kMaxQueues = 10'000;
constexpr std::size_t kMaxShapes = 10'000;

constexpr Duration kMaxBackoff = std::chrono::minutes(10);
constexpr Duration kLongestSetAside = std::chrono::minutes(5);
constexpr std::size_t kBuildTargets = 32;  // That a build remembers.
constexpr Duration kLostWorkerMemory = std::chrono::hours(1);
constexpr std::size_t kMaxLostWorkers = 10'000;
constexpr std::size_t kMaxCordons = 100;
constexpr std::size_t kMaxFleets = 1000;
constexpr std::size_t kMaxDeployments = 1000;
constexpr std::size_t kRolloutHistory = 100;  // Changes that each deployment remembers.
constexpr std::size_t kMaxPrefetchedInputBytes = std::size_t{32} << 20;

}  // namespace muster::core
