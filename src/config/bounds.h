#pragma once

#include <cstddef>

#include "base/limits.h"

// What keeps the work on any file small. docs/queue-file.md and docs/limits.md list them.
namespace muster::config {

constexpr std::size_t kMaxTextBytes = 4 * kMiB;
constexpr std::size_t kMaxPartitions = 64;
constexpr std::size_t kMaxQueues = 10'000;  // In a partition, with root.
constexpr std::size_t kMaxQueueDepth = 32;  // Root is the first level.
constexpr std::size_t kMaxParentRules = 16;
constexpr std::size_t kMaxResourceTypes = kMaxEntries;  // In one map.

// An alias counts as all that it stands for, and a scalar once more for each kBytesPerNode.
constexpr std::size_t kMaxNodes = 1'000'000;
constexpr std::size_t kBytesPerNode = 16;
constexpr std::size_t kMaxYamlDepth = 200;

constexpr std::size_t kMaxPodDepth = 32;
constexpr std::size_t kMaxFleetSettingsBytes = 256 * kKiB;  // As they are stored.

constexpr std::size_t kMaxFindings = 1000;  // Of errors, and again of warnings.

}  // namespace muster::config
