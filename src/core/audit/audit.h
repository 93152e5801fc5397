#pragma once

#include <map>

#include "core/parts.h"

#define MUSTER_AUDIT(condition) \
  if (const bool holds = (condition); !holds) return Fail(Code::kInternal, #condition)

namespace muster::core {

// Slow checks that visit everything in a core, for tests and the simulation.
class Audit {
 public:
  // Recounts every sum and index from the records. The error names the first that differs.
  static Result<> Recount(const Core& core);
  // What the store must give back once the changes taken so far are committed.
  static Snapshot DurableState(const Core& core);
  // By brute force: a ready task that fits its quotas and room that is free and not held, in
  // words, if there is one. Gangs count if their members are alike.
  static std::optional<std::string> FindUnusedFit(const Core& core);
  // With no unfinished job, nothing of any job may be left.
  static bool HoldsNoWork(const Core& core);

 private:
  using ShapeUses = std::map<ShapeId, std::int64_t>;
  static Result<> RecountJobs(const JobBook& book);
  static Result<> RecountRoutes(const Core::Parts& parts, ShapeUses& uses);
  static Result<> RecountSides(const Core::Parts& parts);
  static Result<> RecountVersions(const Core::Parts& parts);
  static Result<> RecountWorkers(const Roster& roster, ShapeUses& uses);
  static Result<> RecountTree(const Core::Parts& parts, ShapeUses& uses);
  static Result<> RecountStates(const Core::Parts& parts);
  static Result<> RecountFleets(const Core::Parts& parts);
  static Result<> RecountOrder(const Tree& tree, const Queue& queue);
};

}  // namespace muster::core
