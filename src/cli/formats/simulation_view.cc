#include "cli/formats/simulation_view.h"

#include <bit>

#include <absl/strings/str_join.h>

#include "base/units.h"

namespace muster::cli {
namespace {

std::string Percent(std::optional<double> part) {
  return part ? fmt::format("{:.1f}%", 100 * *part) : "";
}

Json WaitsJson(const std::optional<simulate::Waits>& waits) {
  if (!waits) return {};
  return Json::Object({{"mean", InSeconds(waits->mean)},
                       {"median", InSeconds(waits->median)},
                       {"p95", InSeconds(waits->p95)},
                       {"longest", InSeconds(waits->longest)}});
}

}  // namespace

Row StartHeadings() { return {"id", "member", "start", "worker", "gpus"}; }

Row StartRow(const simulate::Start& start) {
  std::vector<int> cards;
  for (CardSet rest = start.cards; rest != 0; rest &= rest - 1) {
    cards.push_back(std::countr_zero(rest));
  }
  return {start.job.id, std::to_string(start.member), simulate::ExactSeconds(start.at),
          start.worker, absl::StrJoin(cards, "|")};
}

Json SummaryJson(const simulate::QueueSummary& queue, Duration span) {
  return Json::Object({{"queue", queue.path},
                       {"tasks", queue.tasks},
                       {"started", queue.started},
                       {"never_started", queue.never_started},
                       {"refused", queue.refused},
                       {"preempted", queue.preempted},
                       {"timed_out", queue.timed_out},
                       {"utilisation", Json::Object({{"cpu", queue.cpu_utilisation},
                                                     {"memory", queue.memory_utilisation},
                                                     {"gpu", queue.gpu_utilisation}})},
                       {"wait_seconds", WaitsJson(queue.waits)},
                       {"span_seconds", InSeconds(span)}});
}

Row SummaryHeadings() {
  return {"QUEUE", "TASKS",     "NEVER STARTED", "PREEMPTED", "CPU",    "MEMORY",
          "GPU",   "MEAN WAIT", "MEDIAN",        "P95",       "LONGEST"};
}

Row SummaryRow(const simulate::QueueSummary& queue) {
  const auto wait = [&](Duration simulate::Waits::* which) {
    return queue.waits ? FormatDuration(*queue.waits.*which) : "";
  };
  return {queue.path,
          std::to_string(queue.tasks),
          std::to_string(queue.never_started),
          std::to_string(queue.preempted),
          Percent(queue.cpu_utilisation),
          Percent(queue.memory_utilisation),
          Percent(queue.gpu_utilisation),
          wait(&simulate::Waits::mean),
          wait(&simulate::Waits::median),
          wait(&simulate::Waits::p95),
          wait(&simulate::Waits::longest)};
}

std::string ProgressBar(double done, Duration now) {
  constexpr std::size_t kWidth = 30;
  const std::string filled(static_cast<std::size_t>(done * kWidth), '#');
  return fmt::format("[{:.<{}}] {:.0f}%, at {}", filled, kWidth, 100 * done, FormatDuration(now));
}

}  // namespace muster::cli
