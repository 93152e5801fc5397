#pragma once

#include <cstdint>
#include <vector>

#include "core/placement/shapes.h"

namespace muster::core {

// The thousandths that are free on each of a worker's GPUs.
class Cards {
 public:
  Cards() = default;
  explicit Cards(const Resources& capacity) : free_(capacity.gpu_millis / kWholeGpu, kWholeGpu) {}

  // The most that one task could get: all the whole cards, or else the largest part of one.
  [[nodiscard]] std::int64_t Reach() const;
  // The first whole cards, or the fullest that has the part. The amount must be within reach.
  [[nodiscard]] CardSet Choose(std::int64_t gpu_millis) const;
  // The amount is the task's whole request, and `sign` is -1 to take it.
  void Add(CardSet cards, std::int64_t gpu_millis, int sign);

  [[nodiscard]] const auto& free() const { return free_; }
  bool operator==(const Cards&) const = default;

 private:
  std::vector<std::int16_t> free_;
};

// What a worker has left for more tasks: now, or in some future that is being weighed.
struct Room {
  Resources free;
  Cards cards;
  bool is_whole = false;  // Nothing else is on the worker.

  static Room Whole(const Resources& capacity) {
    return {.free = capacity, .cards = Cards(capacity), .is_whole = true};
  }

  [[nodiscard]] bool Fits(const Shape& task) const;
  // The task must fit. Returns the cards that it gets.
  CardSet Take(const Shape& task);
  void Release(const Resources& resources, CardSet held);
};

}  // namespace muster::core
