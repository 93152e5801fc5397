#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "core/placement/shapes.h"

// Which workers suit a task, and which of those suit it best.
namespace muster::core {

// What workers have in common when placement cannot tell them apart but by their room.
struct WorkerKind {
  Resources capacity;
  std::string size;
  std::string generation;
  Labels labels;                  // With the defaults for those that it lacks.
  std::set<std::string> unusual;  // Labels that differ from a default, so a task must ask for them.
  bool runs_commands = false;
  std::set<std::string> handlers;
  bool takes_users = false;
  Target target;
  std::string fleet;

  auto operator<=>(const WorkerKind&) const = default;
};

WorkerKind KindOf(const WorkerProfile& profile, const Labels& defaults);

// Why a worker could not run a task even if it were empty.
struct Mismatch {
  enum class Kind : std::uint8_t { kDeployment, kVersion, kWork, kTrust, kSize, kLabel, kCapacity };
  Kind kind = Kind::kWork;
  std::string_view label;
};
std::optional<Mismatch> FindMismatch(const WorkerKind& kind, const Shape& task);
// As if the worker were of the task's deployment and version.
std::optional<Mismatch> FindMismatchOfMachine(const WorkerKind& kind, const Shape& task);
inline bool Suits(const WorkerKind& kind, const Shape& task) { return !FindMismatch(kind, task); }

// What a task takes from a worker of this kind.
inline const Resources& NeedOn(const WorkerKind& kind, const Shape& task) {
  return task.constraints.exclusive ? kind.capacity : task.resources;
}

// How much of the worker the task would use, in ten-thousandths, with a CPU priced at 18 times the
// memory. Rounding, unlike a tolerance, makes ties transitive.
std::int64_t Fitness(const Resources& capacity, const Resources& need);

// The named size goes first. Then workers with no GPUs, if those are spared, since a task that can
// do without should not use up the CPUs that feed them.
int TierOf(const WorkerKind& kind, const Shape& task, bool spares_gpus);
// Within a tier: by fitness, and then the newer generation.
bool FitsBetter(const WorkerKind& one, const WorkerKind& other, const Shape& task);

// Runs of digits compare as numbers, so "v10" is above "v9".
std::weak_ordering CompareGenerations(std::string_view one, std::string_view other);

}  // namespace muster::core
