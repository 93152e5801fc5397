#include "core/fleets/sizing.h"

#include <algorithm>
#include <numeric>

namespace muster::core {

std::int64_t WithBuffer(const Autoscale& autoscale, std::int64_t size, std::int64_t needed) {
  const auto with = [&](const Amount& idle) {
    if (!idle.is_percent) return needed + idle.value;
    const std::int64_t busy_percent = 100 - idle.value;
    return (needed * 100 + busy_percent - 1) / busy_percent;
  };
  return std::max(std::min(size, with(autoscale.max_idle)), with(autoscale.min_idle));
}

std::vector<std::int64_t> Apportion(std::vector<std::int64_t> wishes, std::int64_t total,
                                    bool is_strict) {
  if (std::reduce(wishes.begin(), wishes.end()) <= total) return wishes;
  std::vector<std::int64_t> shares(wishes.size());
  for (std::size_t i = 0; i < wishes.size(); ++i) {
    if (wishes[i] == 0 || (is_strict && total == 0)) continue;
    shares[i] = 1;
    --wishes[i];
    --total;
  }
  std::int64_t unmet = std::reduce(wishes.begin(), wishes.end());
  for (std::size_t i = 0; i < wishes.size() && total > 0; ++i) {
    const std::int64_t share = total * wishes[i] / unmet;
    shares[i] += share;
    total -= share;
    unmet -= wishes[i];
  }
  return shares;
}

std::int64_t Damper::Follow(std::int64_t wanted, MonoTime now, Duration cooldown) {
  if (wanted >= size_) {
    too_large_since_.reset();
    return size_ = wanted;
  }
  peak_ = too_large_since_ ? std::max(peak_, wanted) : wanted;
  too_large_since_ = too_large_since_.value_or(now);
  if (now - *too_large_since_ < cooldown) return size_;
  too_large_since_.reset();
  return size_ = peak_;
}

}  // namespace muster::core
