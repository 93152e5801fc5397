#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/interned.h"
#include "core/records.h"

namespace muster::core {

enum class ShapeId : std::uint64_t {};

// All that decides which workers can take a task, or a whole gang.
struct Shape {
  struct Members {
    ShapeId shape{};
    std::uint32_t count = 0;

    auto operator<=>(const Members&) const = default;
  };

  Resources resources;  // For a gang, the sum over its members.
  std::string handler;  // Empty for a command.
  bool untrusted = false;
  Constraints constraints;
  std::vector<Members> members;  // Of a gang, in order of rank.
  GangRules rules;
  Target target;

  [[nodiscard]] bool is_gang() const { return !members.empty(); }
  [[nodiscard]] std::uint32_t tasks() const {
    std::uint32_t sum = is_gang() ? 0 : 1;
    for (const Members& alike : members) sum += alike.count;
    return sum;
  }
  auto operator<=>(const Shape&) const = default;
};

inline Shape ShapeOf(const Policy& policy, Target target = {}) {
  return {.resources = policy.resources,
          .handler = policy.handler,
          .untrusted = policy.untrusted,
          .constraints = policy.constraints,
          .target = std::move(target)};
}

using Shapes = Interned<Shape, ShapeId>;

// A task that stands alone is like a gang of one.
inline std::vector<Shape::Members> MembersOf(const Shapes& shapes, ShapeId id) {
  const Shape& shape = shapes[id];
  return shape.is_gang() ? shape.members : std::vector<Shape::Members>{{.shape = id, .count = 1}};
}

}  // namespace muster::core
