#include "core/queues/quota.h"

#include <algorithm>

#include "base/units.h"

namespace muster::core {
namespace {

constexpr std::int64_t kLargestShare = kWholeShare << 12;

}  // namespace

void SetAmount(Resources& resources, std::string_view type, std::int64_t amount) {
  if (type == kCpu) {
    resources.cpu_millis = amount;
  } else if (type == kMemory) {
    resources.memory_bytes = amount;
  } else if (type == kGpu) {
    resources.gpu_millis = amount;
  } else {
    resources.Set(type, amount);
  }
}

void AddTimes(Resources& sum, const Resources& part, std::int64_t times) {
  constexpr std::int64_t kMost = std::int64_t{1} << 60;
  ForEachType(part, [&](std::string_view type, std::int64_t each) {
    SetAmount(sum, type, std::min(AmountOf(sum, type) + Scale(each, times, 1, kMost), kMost));
  });
}

void Add(Quota& sum, const Quota& part, int sign) {
  for (const auto& [type, amount] : part) {
    // Unsigned, so that absurd guarantees wrap and come back, instead of overflowing.
    std::int64_t& total = sum[type];
    total = static_cast<std::int64_t>(static_cast<std::uint64_t>(total) + (sign * amount));
    if (total == 0) sum.erase(type);
  }
}

bool HasRoom(const Quota& quota, const Resources& used, const Resources& more) {
  return std::ranges::all_of(quota, [&](const auto& bound) {
    const std::int64_t asked = AmountOf(more, bound.first);
    return asked == 0 || AmountOf(used, bound.first) + asked <= bound.second;
  });
}

bool Concerns(const Quota& quota, const Resources& resources) {
  return std::ranges::any_of(
      quota, [&](const auto& bound) { return AmountOf(resources, bound.first) > 0; });
}

Resources Beyond(const Resources& need, const Resources& have) {
  Resources lack;
  ForEachType(need, [&](std::string_view type, std::int64_t amount) {
    SetAmount(lack, type, std::max<std::int64_t>(amount - AmountOf(have, type), 0));
  });
  return lack;
}

Resources Beyond(const Resources& used, const Quota& quota) {
  Resources excess;
  for (const auto& [type, amount] : quota) {
    SetAmount(excess, type, std::max<std::int64_t>(AmountOf(used, type) - amount, 0));
  }
  return excess;
}

std::int64_t Scale(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t limit) {
  if (std::int64_t product = 0; !__builtin_mul_overflow(a, b, &product))
    return std::min(product / c, limit);
  const __int128_t scaled = static_cast<__int128_t>(a) * b / c;
  return scaled < limit ? static_cast<std::int64_t>(scaled) : limit;
}

std::int64_t ShareOf(std::int64_t part, std::int64_t whole) {
  return part <= 0 || whole <= 0 ? 0 : Scale(part, kWholeShare, whole, kLargestShare);
}

std::int64_t DominantShare(const Resources& used, const Resources& capacity,
                           const Quota& free_of_charge) {
  std::int64_t share = 0;
  ForEachType(used, [&](std::string_view type, std::int64_t amount) {
    if (const auto free = free_of_charge.find(type); free != free_of_charge.end())
      amount -= free->second;
    share = std::max(share, ShareOf(amount, AmountOf(capacity, type)));
  });
  return share;
}

std::string Describe(const Quota& quota) {
  std::string text;
  for (const auto& [type, amount] : quota) {
    const std::string number = type == kCpu || type == kGpu ? FormatCpu(amount)
                               : type == kMemory            ? FormatBytes(amount)
                                                            : std::to_string(amount);
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", type, number);
  }
  return text.empty() ? "none" : text;
}

}  // namespace muster::core
