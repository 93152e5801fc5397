#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/resources.h"
#include "core/queues/tree_config.h"

// Arithmetic on quotas and shares, all in integers.
namespace muster::core {

inline std::int64_t AmountOf(const Resources& resources, std::string_view type) {
  if (type == kCpu) return resources.cpu_millis;
  if (type == kGpu) return resources.gpu_millis;
  return type == kMemory ? resources.memory_bytes : resources.Get(type);
}

// Calls visit(type, amount) for each type that is not 0.
void ForEachType(const Resources& resources, const auto& visit) {
  if (resources.cpu_millis != 0) visit(kCpu, resources.cpu_millis);
  if (resources.memory_bytes != 0) visit(kMemory, resources.memory_bytes);
  if (resources.gpu_millis != 0) visit(kGpu, resources.gpu_millis);
  for (const auto& [name, amount] : resources.named) visit(name, amount);
}

void SetAmount(Resources& resources, std::string_view type, std::int64_t amount);
inline void Add(Resources& sum, const Resources& part, int sign) {
  sign > 0 ? sum += part : sum -= part;
}
// Each type stops at a bound that is far from overflow.
void AddTimes(Resources& sum, const Resources& part, std::int64_t times);
// It drops the types that come to 0.
void Add(Quota& sum, const Quota& part, int sign);

// A type that `more` does not ask for is no obstacle, even if it is over already.
bool HasRoom(const Quota& quota, const Resources& used, const Resources& more);
// Whether the quota speaks of any type that `resources` has.
bool Concerns(const Quota& quota, const Resources& resources);
// What `need` has beyond `have`, type by type.
Resources Beyond(const Resources& need, const Resources& have);
// What `used` has beyond the quota, in the types of which that speaks.
Resources Beyond(const Resources& used, const Quota& quota);

// A fraction, where this is the whole. It can pass that, since prefetched work counts as used.
constexpr std::int64_t kWholeShare = std::int64_t{1} << 30;
// 0 if there is no whole.
std::int64_t ShareOf(std::int64_t part, std::int64_t whole);
// The largest over the types, of what is used beyond `free_of_charge`.
std::int64_t DominantShare(const Resources& used, const Resources& capacity,
                           const Quota& free_of_charge = {});

// a * b / c, rounded down, and at most `limit`.
std::int64_t Scale(std::int64_t a, std::int64_t b, std::int64_t c, std::int64_t limit);

// "cpu 2, memory 4Gi", or "none".
std::string Describe(const Quota& quota);

}  // namespace muster::core
