#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "core/placement/room.h"
#include "core/placement/worker_kind.h"

namespace muster::core {

// The GPU tasks seen lately, taken as a forecast of those to come. A task goes where it spoils the
// least GPU capacity for them: by leaving slivers of cards, or cards with no CPU or memory to feed
// them. The idea is from Weng and others, "Beware of Fragmentation", USENIX ATC 2023.
class GpuMix {
 public:
  struct Choice {
    std::int64_t loss = 0;
    // For a part of a card: how much is free on the card to take it from.
    std::int64_t card_free = 0;
  };

  // Returns whether that changed the forecast, which gets rarer as it settles.
  bool Observe(const Policy& task, std::uint32_t count);

  // The least loss at which the task can take that room. Nothing if it does not fit.
  [[nodiscard]] std::optional<Choice> Weigh(const WorkerKind& kind, const Room& room,
                                            const Shape& task) const;

 private:
  struct Typical {
    Shape shape;
    std::int64_t weight = 0;
  };

  void Revise();

  std::map<Shape, std::int64_t> seen_;
  std::int64_t total_ = 0;
  std::int64_t next_revision_ = 0;  // By `total_`.
  std::vector<Typical> typical_;
};

}  // namespace muster::core
