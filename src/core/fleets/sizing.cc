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

std::vector<std::int64_t> Apportion(const std::vector<Wish>& wishes, std::int64_t total,
                                    bool is_strict) {
  std::vector<std::int64_t> shares;
  std::int64_t tasks = 0;
  for (const Wish& wish : wishes) {
    const std::int64_t least = wish.together <= total    ? wish.together
                               : is_strict && total == 0 ? 0
                                                         : 1;
    total -= shares.emplace_back(std::min(least, wish.workers));
    tasks += wish.tasks;
  }
  const auto raise_to = [&](const auto& level_of) {
    for (std::size_t i = 0; i < wishes.size() && total > 0; ++i) {
      const std::int64_t level = std::min(level_of(wishes[i]), wishes[i].workers);
      const std::int64_t more = std::clamp<std::int64_t>(level - shares[i], 0, total);
      shares[i] += more;
      total -= more;
    }
  };
  const std::int64_t all = total + std::reduce(shares.begin(), shares.end());
  raise_to([&](const Wish& wish) {
    return std::min(wish.needed, all * wish.tasks / std::max<std::int64_t>(tasks, 1));
  });
  raise_to([](const Wish& wish) { return std::min(wish.needed, wish.had); });
  raise_to([](const Wish& wish) { return wish.needed; });
  raise_to([](const Wish& wish) { return wish.had; });
  raise_to([](const Wish& wish) { return wish.workers; });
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
