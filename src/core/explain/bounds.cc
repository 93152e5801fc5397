// Which maximum, limit or rate is in the way.
#include <algorithm>

#include "base/units.h"
#include "core/explain/explain.h"

namespace muster::core {
namespace {

using Cause = Explanation::Cause;

// One bound on a queue's path, and what counts against it.
struct Bound {
  Cause cause = Cause::kQuota;
  std::string subject;
  const Quota* max = nullptr;
  std::int64_t max_jobs = 0;
  Account held;
};

std::vector<Bound> BoundsOn(const Job& job) {
  const Queue& leaf = *job.leaf->queue;
  const std::string_view group = ChargedGroup(leaf, job.record.owner);
  std::vector<Bound> bounds;
  for (const Queue* queue = &leaf; queue != nullptr && queue->has_bounds; queue = queue->parent) {
    bounds.push_back({.subject = "queue " + queue->path(),
                      .max = &queue->settings().max,
                      .max_jobs = queue->settings().max_jobs,
                      .held = queue->load.used});
    const auto add = [&](const Allowances& allowances, std::string_view kind, std::string_view name,
                         std::string_view fallback) {
      const Limit* limit = allowances.LimitOf(name, fallback);
      if (limit == nullptr) return;
      const auto account = allowances.accounts.find(name);
      bounds.push_back(
          {.cause = Cause::kLimit,
           .subject = fmt::format("{} {} in {}", kind, name, queue->path()),
           .max = &limit->max,
           .max_jobs = limit->max_jobs,
           .held = account == allowances.accounts.end() ? Account() : account->second});
    };
    add(queue->users, "user", job.record.owner.user, kAnyone);
    add(queue->groups, "group", group, group);
  }
  return bounds;
}

// The least that it would be charged.
Resources ChargeOf(const Core::Parts& parts, ShapeId shape) {
  Resources sum;
  for (const auto& [member, count] : MembersOf(parts.shapes, shape)) {
    const Shape& task = parts.shapes[member];
    const auto classes = parts.roster.index().ClassesFor(member);
    AddTimes(sum, classes.empty() ? task.resources : NeedOn(*classes.front().kind, task), count);
  }
  return sum;
}

Quota InTypesOf(const Quota& quota, const Resources& resources) {
  Quota amounts;
  for (const auto& [type, amount] : quota) amounts[type] = AmountOf(resources, type);
  return amounts;
}

}  // namespace

std::optional<Explanation> FindHopelessBound(const Core::Parts& parts, const Job& job,
                                             ShapeId shape) {
  if (!job.leaf->queue->has_bounds) return std::nullopt;  // Every submission asks.
  const Resources charge = ChargeOf(parts, shape);
  for (const Bound& bound : BoundsOn(job)) {
    if (HasRoom(*bound.max, {}, charge)) continue;
    return Explanation{
        .cause = bound.cause,
        .sentence = fmt::format("would hold {}, but the maximum of {} is {}", Describe(charge),
                                bound.subject, Describe(*bound.max)),
        .fix = "Ask for less, use another queue, or have the maximum raised"};
  }
  return std::nullopt;
}

std::optional<Explanation> FindBound(const Core::Parts& parts, const Job& job, ShapeId shape) {
  const Resources charge = ChargeOf(parts, shape);
  for (const Bound& bound : BoundsOn(job)) {
    if (!HasRoom(*bound.max, bound.held.resources, charge)) {
      return Explanation{
          .cause = bound.cause,
          .sentence = fmt::format(
              "wants {}, but {} holds {} of its maximum of {}", Describe(charge), bound.subject,
              Describe(InTypesOf(*bound.max, bound.held.resources)), Describe(*bound.max)),
          .fix = "Wait for those tasks to end, or have the maximum raised in the queue file"};
    }
    if (job.attempts == 0 && bound.max_jobs > 0 && bound.held.jobs >= bound.max_jobs) {
      return Explanation{
          .cause = Cause::kLimit,
          .sentence = fmt::format("waits because {} runs {}, and its limit is {}", bound.subject,
                                  Counted(bound.held.jobs, "job"), bound.max_jobs),
          .fix = "Wait for one to end, or have maxapplications raised in the queue file"};
    }
  }
  for (const Queue* queue = job.leaf->queue; queue != nullptr; queue = queue->parent) {
    if (!queue->paused) continue;
    return Explanation{
        .cause = Cause::kLimit,
        .sentence = fmt::format(
            "waits because queue {} may start only one task every {}; the next is in {}",
            queue->path(), FormatDuration(queue->settings().start_interval),
            FormatDuration(std::max(queue->next_start_at - parts.now.mono, Duration(0)))),
        .fix = "Have muster.rate raised in the queue file"};
  }
  return std::nullopt;
}

}  // namespace muster::core
