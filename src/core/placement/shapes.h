#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "base/resources.h"

namespace muster::core {

// All that decides whether a worker can take a task.
struct Shape {
  Resources resources;
  std::string handler;  // Empty for a command.

  auto operator<=>(const Shape&) const = default;
};

// Means nothing after a reload, so it is never stored.
enum class ShapeId : std::uint64_t {};

// Interns shapes, and frees each with its last use.
class Shapes {
 public:
  ShapeId Acquire(const Shape& shape);
  void Acquire(ShapeId id) { ++by_id_.at(id)->second.uses; }
  void Release(ShapeId id);

  const Shape& operator[](ShapeId id) const { return by_id_.at(id)->first; }
  [[nodiscard]] bool Contains(const Shape& shape) const { return entries_.contains(shape); }
  [[nodiscard]] std::int64_t Uses(ShapeId id) const { return by_id_.at(id)->second.uses; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    ShapeId id{};
    std::int64_t uses = 0;
  };
  std::map<Shape, Entry> entries_;
  absl::flat_hash_map<ShapeId, std::map<Shape, Entry>::iterator> by_id_;
  ShapeId next_id_{};
};

}  // namespace muster::core
