#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "base/time.h"

// Limits and defaults that clients, workers and servers share. docs/limits.md lists them.
namespace muster {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kGiB = 1024 * kMiB;

constexpr std::size_t kMaxMessageBytes = 16 * kMiB;
// Senders close a message once it is this big, which leaves room for one more of anything.
constexpr std::size_t kFullMessageBytes = 1 * kMiB;

constexpr std::uint32_t kMaxTasksPerJob = 100'000'000;
constexpr std::size_t kMaxSpecBytes = 1 * kMiB;
// Linux refuses any one argument or environment entry above 128 KiB.
constexpr std::size_t kMaxLineBytes = 120 * kKiB;
constexpr std::size_t kMaxPayloadBytes = 1 * kMiB;
constexpr std::size_t kMaxResultBytes = 1 * kMiB;
constexpr std::size_t kMaxOutcomeMessageBytes = 4 * kKiB;
constexpr std::size_t kMaxNameBytes = 255;
// Tags, labels, or named resources on one job or worker.
constexpr std::size_t kMaxEntries = 64;
constexpr std::int64_t kMaxGpus = 64;  // On one worker.
constexpr std::uint32_t kMaxGangMembers = 10'000;
constexpr std::size_t kMaxDependencies = 1000;
constexpr std::size_t kMaxHandlers = 1000;
constexpr std::size_t kMaxRouteBytes = 1000;
constexpr std::size_t kMaxRolloutSteps = 100;
constexpr std::int64_t kMaxFleetSize = 100'000;
// With a worker's suffix, it must do as the name of a Pod and of a host.
constexpr std::size_t kMaxFleetNameBytes = 48;
constexpr std::uint32_t kMaxRetries = 1000;
constexpr std::uint32_t kMaxPrefetch = 4096;
constexpr unsigned kMaxStageWidth = 256;
constexpr std::int64_t kMaxQuantity = std::int64_t{1} << 50;
constexpr Duration kMaxDuration = std::chrono::days(3650);
constexpr std::int64_t kMaxOutputBytes = 64 * kGiB;

// In a tree of files. A directory that appears in several places counts in each.
constexpr std::int64_t kMaxTreeEntries = 4'000'000;
constexpr std::size_t kMaxTreeDepth = 256;
constexpr std::size_t kMaxPathBytes = 4095;
// Of an Action, a Command, a Directory, a Tree or an ActionResult, each of which is read whole.
constexpr std::int64_t kMaxRecordBytes = 128 * kMiB;
// Of the blobs in one batch call. With their framing, that is under gRPC's usual 4 MiB.
constexpr std::int64_t kMaxBatchBytes = 3 * kMiB;

constexpr std::int64_t kDefaultOutputBytes = 64 * kMiB;
constexpr Duration kDefaultGrace = std::chrono::seconds(10);
constexpr Duration kDefaultBackoff = std::chrono::seconds(1);
constexpr std::uint32_t kDefaultLostRetries = 5;

}  // namespace muster
