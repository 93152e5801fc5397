#pragma once

#include <cstdint>
#include <iterator>

namespace muster {

// SplitMix64. The standard library's distributions differ between its releases, and a seed must
// mean the same run everywhere.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::uint32_t Below(std::uint64_t bound) { return static_cast<std::uint32_t>(Next() % bound); }
  std::uint32_t Between(std::uint32_t low, std::uint32_t high) {
    return low + Below(high - low + 1);
  }
  // Never, for 0.
  bool OneIn(std::uint32_t times) { return times > 0 && Below(times) == 0; }

  template <typename Range>
  auto& Pick(Range& range) {
    return *std::next(std::begin(range), Below(std::size(range)));
  }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return Pick(choices);
  }

 private:
  std::uint64_t state_;
};

}  // namespace muster
