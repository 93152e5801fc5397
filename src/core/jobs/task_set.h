#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/btree_map.h>

#include "base/ids.h"

namespace muster::core {

struct TaskRange {
  TaskIndex first = 0;
  TaskIndex end = 0;

  [[nodiscard]] std::uint32_t size() const { return end - first; }
  [[nodiscard]] bool Contains(TaskIndex task) const { return first <= task && task < end; }
  bool operator==(const TaskRange&) const = default;
};

constexpr TaskRange Only(TaskIndex task) { return {.first = task, .end = task + 1}; }

// A set of tasks kept as ranges, so that a million untouched ones cost as much as one.
class TaskSet {
 public:
  void Insert(TaskRange range);
  void Erase(TaskRange range);
  // The set must not be empty.
  [[nodiscard]] TaskIndex First() const {
    return IsOneRange() ? first_ : first_by_end_.begin()->second;
  }

  [[nodiscard]] bool Contains(TaskIndex task) const { return RunFrom(task).Contains(task); }
  // The first members in a row from `task` on. It is empty if there are none.
  [[nodiscard]] TaskRange RunFrom(TaskIndex task) const;
  // The members inside `window`, in order.
  [[nodiscard]] std::vector<TaskRange> Within(TaskRange window) const;
  // One past the `count`th member: the members below it number `count`.
  [[nodiscard]] TaskIndex EndOfFirst(std::uint32_t count) const;

  [[nodiscard]] std::uint32_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  bool operator==(const TaskSet&) const = default;

 private:
  [[nodiscard]] bool IsOneRange() const { return size_ > 0 && first_by_end_.empty(); }
  void SetRange(TaskRange range);
  // A single range into the map, and back.
  void Spread();
  void Gather();

  // Keyed by the end, since tasks leave from the front. Ranges never touch.
  absl::btree_map<TaskIndex, TaskIndex> first_by_end_;
  // Most sets are one range, which needs no map. In any other this is 0.
  TaskIndex first_ = 0;
  std::uint32_t size_ = 0;
};

}  // namespace muster::core
