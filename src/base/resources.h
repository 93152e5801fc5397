#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace muster {

constexpr std::int64_t kWholeGpu = 1000;
// Some of a worker's GPUs: bit i stands for its card i.
using CardSet = std::uint64_t;

// Amounts of everything that a worker offers or a task needs. A name that is absent counts as 0.
struct Resources {
  std::int64_t cpu_millis = 0;
  std::int64_t memory_bytes = 0;
  // Thousandths of a card. A task asks for a part of one card, or for whole ones.
  std::int64_t gpu_millis = 0;
  // Sorted by name and free of zeros, so that equal amounts compare equal. Change it through Set.
  std::vector<std::pair<std::string, std::int64_t>> named;

  [[nodiscard]] std::int64_t Get(std::string_view name) const;
  void Set(std::string_view name, std::int64_t amount);

  [[nodiscard]] bool Covers(const Resources& need) const;
  Resources& operator+=(const Resources& other);
  Resources& operator-=(const Resources& other);

  // By CPU first, which is what makes the first fit in an ordered index the tightest.
  auto operator<=>(const Resources&) const = default;
};

// "cpu 2, mem 4Gi, gpu 0.5, licence 1"
std::string Describe(const Resources& resources);

}  // namespace muster
