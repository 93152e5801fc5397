#pragma once

#include <cstdint>

#include "core/queues/quota.h"

namespace muster::core {

// What an owner, a user or a group holds.
struct Account {
  Resources resources;
  std::int64_t jobs = 0;

  void Add(const Account& part, int sign) {
    core::Add(resources, part.resources, sign);
    jobs += sign * part.jobs;
  }
  bool operator==(const Account&) const = default;
};

// What a queue holds.
struct Load {
  Account used;  // By every attempt, from its grant on, and by every claim.
  // Parts of that.
  Resources prefetched;
  Resources stopping;  // In a slot, and told to end.
  Resources claimed;   // For tasks that wait for their victims to end.

  using Part = Resources Load::*;

  // What will be in slots once the preemptions under way are over.
  [[nodiscard]] Resources Running() const {
    Resources running = used.resources;
    running -= prefetched;
    running -= stopping;
    return running;
  }
  bool operator==(const Load&) const = default;
};

}  // namespace muster::core
