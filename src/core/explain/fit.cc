// What the workers lack.
#include <algorithm>
#include <map>

#include <absl/strings/str_join.h>

#include "base/limits.h"
#include "core/explain/explain.h"

namespace muster::core {
namespace {

std::string ObstacleOn(const Worker& worker, const Shape& task, const GangRules& rules) {
  if (const auto mismatch = FindMismatch(worker.kind, task))
    return Describe(*mismatch, worker.kind, task);
  if (!SideOf(worker.kind, rules)) return "lack the label " + rules.same;
  if (worker.status.lost_at) return "are lost";
  if (!worker.status.fault.empty()) return "are set aside after a fault";
  if (worker.IsClosed()) return worker.attempts.empty() ? "are disabled" : "are draining";
  if (!worker.session) return "are disconnected";
  if (worker.OpenRoom().Fits(task)) return "have room";
  if (worker.UnclaimedRoom().Fits(task)) return std::string(kReserved);
  if (worker.FreeRoom().Fits(task)) return "are claimed by a task that has preempted";
  return "are busy";
}

std::string Describe(const Shape& task) {
  std::string text = Describe(task.resources);
  const Constraints& wanted = task.constraints;
  if (wanted.exclusive) text += " and a worker to itself";
  if (!wanted.size.empty()) text += " at size " + wanted.size;
  for (const char* joint = " where"; const auto& [key, values] : wanted.where)
    text += fmt::format("{} {}={}", std::exchange(joint, " and"), key, absl::StrJoin(values, "|"));
  return text;
}

// In a gang, the member that the fewest classes suit.
ShapeId HardestOf(const Core::Parts& parts, ShapeId shape) {
  return std::ranges::min(MembersOf(parts.shapes, shape), {},
                          [&](const Shape::Members& members) {
                            return parts.roster.index().ClassesFor(members.shape).size();
                          })
      .shape;
}

// How many such members the workers that take work would hold, rules aside.
std::string DescribeSeats(const Core::Parts& parts, ShapeId member) {
  const Shape& task = parts.shapes[member];
  const std::vector<const Worker*> workers = parts.roster.index().WorkersFor(member);
  std::set<std::string_view> nodes;
  std::int64_t seats = 0;
  for (const Worker* worker : workers) {
    nodes.insert(worker->profile->node);
    Room room = Room::Whole(worker->kind.capacity);
    for (; seats < kMaxGangMembers && room.Fits(task); ++seats) room.Take(task);
  }
  return fmt::format("{} x ({}) would fit, on {} of {}", seats, Describe(task),
                     Counted(std::ssize(workers), "worker"), Counted(std::ssize(nodes), "node"));
}

}  // namespace

std::string Wants(const Shapes& shapes, ShapeId shape) {
  const Shape& wanted = shapes[shape];
  const std::string version = wanted.target == Target() ? "" : " on " + Describe(wanted.target);
  if (!wanted.is_gang()) return "wants " + Describe(wanted) + version;
  std::vector<std::string> parts;
  parts.reserve(wanted.members.size());
  for (const auto& [member, count] : wanted.members)
    parts.push_back(fmt::format("{} x ({})", count, Describe(shapes[member])));
  std::string text = fmt::format("wants {} at once{}", absl::StrJoin(parts, " and "), version);
  if (wanted.rules.spread) text += ", each on its own node";
  if (!wanted.rules.same.empty()) text += ", all with the same " + wanted.rules.same;
  return text;
}

Obstacles ObstaclesTo(const Core::Parts& parts, ShapeId shape) {
  const Shape& task = parts.shapes[HardestOf(parts, shape)];
  std::map<std::string, std::int64_t> counts;
  for (const auto& [name, id] : parts.roster.by_name())
    ++counts[ObstacleOn(parts.roster[id], task, parts.shapes[shape].rules)];
  Obstacles obstacles(counts.begin(), counts.end());
  std::ranges::stable_sort(obstacles, std::greater(), &Obstacles::value_type::second);
  return obstacles;
}

std::string Describe(const Obstacles& obstacles) {
  if (obstacles.empty()) return "there are no workers";
  // An obstacle begins with a verb in the plural.
  const auto singular = [](std::string_view words) {
    const std::string_view verb = words.substr(0, words.find(' '));
    const std::string conjugated = verb == "are"    ? "is"
                                   : verb == "have" ? "has"
                                                    : fmt::format("{}s", verb);
    return conjugated + std::string(words.substr(verb.size()));
  };
  std::int64_t workers = 0;
  std::vector<std::string> phrases;
  for (const auto& [words, count] : obstacles) {
    workers += count;
    phrases.push_back(fmt::format("{} {}", count, count == 1 ? singular(words) : words));
  }
  return fmt::format("of {}, {}", Counted(workers, "worker"), absl::StrJoin(phrases, ", "));
}

std::optional<Explanation> FindMisfit(const Core::Parts& parts, const Job& job, ShapeId shape) {
  const WorkerIndex& index = parts.roster.index();
  if (index.CouldEverFit(shape) || parts.fleets.SupplierOf(shape))
    return FindHopelessBound(parts, job, shape);

  Explanation misfit{.cause = Explanation::Cause::kNoFit, .obstacles = ObstaclesTo(parts, shape)};
  const ShapeId hardest = HardestOf(parts, shape);
  if (index.CouldEverFit(hardest)) {
    misfit.sentence =
        fmt::format("{}, which the workers could not hold even if they were empty: {}",
                    Wants(parts.shapes, shape), DescribeSeats(parts, hardest));
    misfit.fix = "Start or enable more workers, or make the gang smaller or its rules looser";
  } else {
    misfit.sentence = fmt::format("{}, which no worker could run: {}", Wants(parts.shapes, shape),
                                  Describe(misfit.obstacles));
    misfit.fix = FixFor(parts, job.record.routing, parts.shapes[hardest]);
  }
  BlameFleet(parts, job, parts.shapes[hardest], misfit);
  return misfit;
}

std::optional<Explanation> FindMisfit(const Core::Parts& parts, const Job& job) {
  if (job.leaf == nullptr) return std::nullopt;
  for (const Group& group : job.groups) {
    if (group.pending.empty()) continue;
    if (auto misfit = FindMisfit(parts, job, job.ShapeOf(group.pending.First()))) return misfit;
  }
  return std::nullopt;
}

}  // namespace muster::core
