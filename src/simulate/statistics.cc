#include "simulate/statistics.h"

#include <algorithm>
#include <numeric>

#include "core/queues/tree_config.h"

namespace muster::simulate {
namespace {

using Seconds = std::chrono::duration<double>;

void AddTo(Tally& sum, const Tally& part) {
  sum.tasks += part.tasks;
  sum.refused += part.refused;
  sum.stopped += part.stopped;
  sum.timed_out += part.timed_out;
  sum.waits.insert(sum.waits.end(), part.waits.begin(), part.waits.end());
  sum.held.cpu += part.held.cpu;
  sum.held.memory += part.held.memory;
  sum.held.gpu += part.held.gpu;
}

std::optional<Waits> Describe(std::vector<Duration> waits) {
  if (waits.empty()) return std::nullopt;
  std::ranges::sort(waits);
  // By nearest rank.
  const auto percentile = [&](std::size_t percent) {
    return waits[(waits.size() * percent + 99) / 100 - 1];
  };
  const Seconds total = std::accumulate(waits.begin(), waits.end(), Seconds(0));
  return Waits{.mean = std::chrono::round<Duration>(total / waits.size()),
               .median = percentile(50),
               .p95 = percentile(95),
               .longest = waits.back()};
}

}  // namespace

void Amounts::Add(const Resources& resources, double times) {
  cpu += static_cast<double>(resources.cpu_millis) * times;
  memory += static_cast<double>(resources.memory_bytes) * times;
  gpu += static_cast<double>(resources.gpu_millis) * times;
}

std::vector<QueueSummary> Summarize(const std::map<std::string, Tally>& by_queue,
                                    const Amounts& capacity, Duration span) {
  std::map<std::string_view, Tally> subtrees = {{core::kRootQueue, {}}};
  for (const auto& [queue, tally] : by_queue) {
    for (std::string_view path = queue; !path.empty(); path = core::ParentOf(path)) {
      AddTo(subtrees[path], tally);
    }
  }
  const auto utilisation = [&](double held, double offered) {
    const double most = offered * Seconds(span).count();
    return most > 0 ? std::optional(held / most) : std::nullopt;
  };
  std::vector<QueueSummary> summaries;
  summaries.reserve(subtrees.size());
  for (auto& [path, tally] : subtrees) {
    summaries.push_back({.path = std::string(path),
                         .tasks = tally.tasks,
                         .started = std::ssize(tally.waits),
                         .never_started = tally.tasks - std::ssize(tally.waits),
                         .refused = tally.refused,
                         .preempted = tally.stopped,
                         .timed_out = tally.timed_out,
                         .waits = Describe(std::move(tally.waits)),
                         .cpu_utilisation = utilisation(tally.held.cpu, capacity.cpu),
                         .memory_utilisation = utilisation(tally.held.memory, capacity.memory),
                         .gpu_utilisation = utilisation(tally.held.gpu, capacity.gpu)});
  }
  return summaries;
}

}  // namespace muster::simulate
