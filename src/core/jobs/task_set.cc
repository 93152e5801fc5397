#include "core/jobs/task_set.h"

#include <algorithm>

#include "base/result.h"

namespace muster::core {

void TaskSet::Spread() {
  if (!IsOneRange()) return;
  first_by_end_.emplace(first_ + size_, first_);
  first_ = 0;
}

void TaskSet::Gather() {
  if (first_by_end_.size() != 1) return;
  first_ = first_by_end_.begin()->second;
  first_by_end_.clear();
}

void TaskSet::SetRange(TaskRange range) {
  size_ = range.size();
  first_ = empty() ? 0 : range.first;
}

void TaskSet::Insert(TaskRange range) {
  if (range.size() == 0) return;
  if (empty()) {
    SetRange(range);
    return;
  }
  if (const TaskIndex end = first_ + size_;
      IsOneRange() && range.first <= end && range.end >= first_) {
    SetRange({.first = std::min(range.first, first_), .end = std::max(range.end, end)});
    return;
  }
  Spread();
  auto entry = first_by_end_.lower_bound(range.first);
  while (entry != first_by_end_.end() && entry->second <= range.end) {
    range = {.first = std::min(range.first, entry->second),
             .end = std::max(range.end, entry->first)};
    size_ -= entry->first - entry->second;
    entry = first_by_end_.erase(entry);
  }
  first_by_end_.emplace_hint(entry, range.end, range.first);
  size_ += range.size();
  Gather();
}

void TaskSet::Erase(TaskRange range) {
  if (range.size() == 0 || empty()) return;
  if (const TaskIndex end = first_ + size_; IsOneRange()) {
    if (range.first <= first_) {
      SetRange({.first = std::clamp(range.end, first_, end), .end = end});
      return;
    }
    if (range.end >= end) {
      SetRange({.first = first_, .end = std::min(range.first, end)});
      return;
    }
  }
  Spread();
  auto entry = first_by_end_.upper_bound(range.first);
  while (entry != first_by_end_.end() && entry->second < range.end) {
    const TaskRange old{.first = entry->second, .end = entry->first};
    size_ -= std::min(old.end, range.end) - std::max(old.first, range.first);
    if (old.end > range.end) {
      entry->second = range.end;
    } else {
      entry = first_by_end_.erase(entry);
    }
    if (old.first < range.first)
      entry = std::next(first_by_end_.emplace(range.first, old.first).first);
  }
  Gather();
}

TaskRange TaskSet::RunFrom(TaskIndex task) const {
  if (IsOneRange() && task < first_ + size_)
    return {.first = std::max(first_, task), .end = first_ + size_};
  const auto entry = first_by_end_.upper_bound(task);
  if (entry == first_by_end_.end()) return {};
  return {.first = std::max(entry->second, task), .end = entry->first};
}

std::vector<TaskRange> TaskSet::Within(TaskRange window) const {
  std::vector<TaskRange> ranges;
  for (TaskRange run = RunFrom(window.first); run.size() > 0 && run.first < window.end;
       run = RunFrom(run.end)) {
    ranges.push_back({.first = run.first, .end = std::min(run.end, window.end)});
  }
  return ranges;
}

TaskIndex TaskSet::EndOfFirst(std::uint32_t count) const {
  MUSTER_CHECK(count <= size_);
  for (const auto& [end, first] : first_by_end_) {
    if (count <= end - first) return first + count;
    count -= end - first;
  }
  return first_ + count;
}

}  // namespace muster::core
