#pragma once

#include <optional>
#include <string>

#include "base/words.h"
#include "core/parts.h"

// Why a task waits, in words and numbers. It asks what the matcher asks, in the same order.
namespace muster::core {

// explain.cc
Explanation Explain(const Core::Parts& parts, const Job& job, std::optional<TaskIndex> task);

// fit.cc
// What would keep a task of the job from starting even if nothing else ran.
std::optional<Explanation> FindMisfit(const Core::Parts& parts, const Job& job);
std::optional<Explanation> FindMisfit(const Core::Parts& parts, const Job& job, ShapeId shape);
using Obstacles = decltype(Explanation::obstacles);
constexpr std::string_view kReserved = "are reserved";
// What each worker lacks now.
Obstacles ObstaclesTo(const Core::Parts& parts, ShapeId shape);
// "of 40 workers, 31 have no gpu, 8 are busy, 1 is draining"
std::string Describe(const Obstacles& obstacles);
// "wants cpu 2, gpu 1 where rack=a|b"
std::string Wants(const Shapes& shapes, ShapeId shape);

// remedies.cc
// "have no gpu"
std::string Describe(const Mismatch& mismatch, const WorkerKind& kind, const Shape& task);
// By the worker that comes nearest.
std::string FixFor(const Core::Parts& parts, const Routing& routing, const Shape& task);
// Adds why the fleet that comes nearest starts no worker for it.
void BlameFleet(const Core::Parts& parts, const Job& job, const Shape& task, Explanation& misfit);

// bounds.cc
std::optional<Explanation> FindBound(const Core::Parts& parts, const Job& job, ShapeId shape);
// A maximum or a limit that the task passes by itself.
std::optional<Explanation> FindHopelessBound(const Core::Parts& parts, const Job& job,
                                             ShapeId shape);

}  // namespace muster::core
