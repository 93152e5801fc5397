#include "core/placement/demand.h"

#include <map>

#include <absl/strings/str_join.h>

namespace muster::core {
namespace {

// The least worker that would suit the task.
WorkerKind KindWantedBy(const Shape& task) {
  WorkerKind kind{.capacity = task.resources, .size = task.constraints.size, .target = task.target};
  for (const auto& [key, values] : task.constraints.where)
    kind.labels[key] = absl::StrJoin(values, "|");
  return kind;
}

}  // namespace

std::vector<Demand> DemandByClass(const JobBook& jobs, const WorkerIndex& index,
                                  const Shapes& shapes) {
  std::map<WorkerKind, Demand> by_kind;
  for (const auto& [shape, backlog] : jobs.routes().Backlog()) {
    for (const auto& [member, count] : MembersOf(shapes, shape)) {
      const Shape& task = shapes[member];
      const std::span<const WorkerIndex::Ranked> classes = index.ClassesFor(member);
      const WorkerKind kind = classes.empty() ? KindWantedBy(task) : *classes.front().kind;
      const Demand none{.capacity = kind.capacity,
                        .size = kind.size,
                        .generation = kind.generation,
                        .labels = kind.labels,
                        .workers = classes.empty() ? 0 : classes.front().members->open.size(),
                        .target = kind.target};
      Demand& demand = by_kind.try_emplace(kind, none).first->second;
      const std::int64_t tasks = backlog / shapes[shape].tasks() * count;
      demand.tasks += tasks;
      AddTimes(demand.resources, NeedOn(kind, task), tasks);
    }
  }
  std::vector<Demand> demands;
  demands.reserve(by_kind.size());
  for (auto& [kind, demand] : by_kind) demands.push_back(std::move(demand));
  return demands;
}

}  // namespace muster::core
