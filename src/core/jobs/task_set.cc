#include "core/jobs/task_set.h"

#include <algorithm>

#include "base/result.h"

namespace muster::core {

void TaskSet::Insert(TaskRange range) {
  if (range.size() == 0) return;
  auto entry = first_by_end_.lower_bound(range.first);
  while (entry != first_by_end_.end() && entry->second <= range.end) {
    range = {.first = std::min(range.first, entry->second),
             .end = std::max(range.end, entry->first)};
    size_ -= entry->first - entry->second;
    entry = first_by_end_.erase(entry);
  }
  first_by_end_.emplace_hint(entry, range.end, range.first);
  size_ += range.size();
}

void TaskSet::Erase(TaskRange range) {
  if (range.size() == 0) return;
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
}

TaskRange TaskSet::RunFrom(TaskIndex task) const {
  const auto entry = first_by_end_.upper_bound(task);
  if (entry == first_by_end_.end()) return {};
  return {.first = std::max(entry->second, task), .end = entry->first};
}

bool TaskSet::Contains(TaskIndex task) const {
  const auto entry = first_by_end_.upper_bound(task);
  return entry != first_by_end_.end() && entry->second <= task;
}

std::vector<TaskRange> TaskSet::Within(TaskRange window) const {
  std::vector<TaskRange> ranges;
  if (window.first >= window.end) return ranges;
  for (auto entry = first_by_end_.upper_bound(window.first);
       entry != first_by_end_.end() && entry->second < window.end; ++entry) {
    ranges.push_back({.first = std::max(entry->second, window.first),
                      .end = std::min(entry->first, window.end)});
  }
  return ranges;
}

TaskIndex TaskSet::EndOfFirst(std::uint32_t count) const {
  MUSTER_CHECK(count <= size_);
  for (const auto& [end, first] : first_by_end_) {
    if (count <= end - first) return first + count;
    count -= end - first;
  }
  return 0;
}

}  // namespace muster::core
