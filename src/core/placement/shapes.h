#pragma once

#include <cstdint>
#include <string>

#include "core/interned.h"
#include "core/records.h"

namespace muster::core {

// All that decides whether a worker can take a task.
struct Shape {
  Resources resources;
  std::string handler;  // Empty for a command.
  bool untrusted = false;

  auto operator<=>(const Shape&) const = default;
};

inline Shape ShapeOf(const Policy& policy) {
  return {.resources = policy.resources, .handler = policy.handler, .untrusted = policy.untrusted};
}

enum class ShapeId : std::uint64_t {};
using Shapes = Interned<Shape, ShapeId>;

}  // namespace muster::core
