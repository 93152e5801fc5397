#include "core/queues/backpressure.h"

#include <algorithm>
#include <chrono>

namespace muster::core {
namespace {

using std::chrono::seconds;

constexpr std::int64_t kLongestHintSeconds = 60;

// How long the leaf would take to grant `tasks` at its recent pace.
seconds TimeToGrant(Leaf& leaf, std::int64_t tasks, MonoTime now) {
  if (const Duration span = now - leaf.granted_since; span >= seconds(1)) {
    leaf.granted_per_second = std::exchange(leaf.granted, 0) * 1000 / ToMillis(span);
    leaf.granted_since = now;
  }
  const std::int64_t pace = std::max<std::int64_t>(leaf.granted_per_second, 1);
  return seconds(std::min((tasks + pace - 1) / pace, kLongestHintSeconds));
}

}  // namespace

Result<> CheckRoom(Leaf& leaf, std::int64_t tasks, bool held, MonoTime now) {
  const std::int64_t ready_limit = held ? 0 : leaf.max_ready;
  const std::int64_t ready_room = std::max<std::int64_t>(ready_limit - leaf.ready, 0);
  const std::int64_t excess = leaf.arrivals() + tasks - ready_room - leaf.max_arrivals;
  if (excess <= 0) return {};

  const seconds hint = TimeToGrant(leaf, excess, now);
  const bool could_ever_fit = tasks <= ready_limit + leaf.max_arrivals;
  auto refusal = Fail(
      Code::kExhausted,
      "queue {} is full: {} more tasks do not fit beside {} ready (--max-ready {}) and {} arriving "
      "(--max-arrivals {}); {}",
      leaf.record.path, tasks, leaf.ready, leaf.max_ready, leaf.arrivals(), leaf.max_arrivals,
      could_ever_fit ? "nothing was added, so try again later"
                     : "split the job, or raise the server's --max-arrivals");
  refusal.error().retry_after = hint;
  return refusal;
}

}  // namespace muster::core
