#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "core/jobs/job.h"
#include "core/placement/room.h"

namespace muster::core {

// A worker's room in a form that is cheap to sort. The tightest is the least.
struct RoomKey {
  std::int32_t use = 0;  // By the partition's node sort, if it has one.
  std::int32_t gpu_reach = 0;
  std::int64_t cpu_millis = 0;
  std::int64_t memory_bytes = 0;
  std::uint64_t rest = 0;  // A digest of all else, by which equal rooms are known.
  WorkerId worker{};

  static RoomKey Of(WorkerId worker, const Room& room, const Resources& capacity,
                    const std::optional<NodeSort>& sort);
  auto operator<=>(const RoomKey&) const = default;
};

// Workers by their room. Large pools have few different rooms, so searching them stays in the
// cache.
class RoomSet {
 public:
  // What a visitor wants to see next.
  enum class Next : std::uint8_t { kWorker, kOtherRoom, kNothing };

  void insert(RoomKey key) {
    const WorkerId worker = std::exchange(key.worker, {});
    rooms_[key].insert(worker);
    ++size_;
  }
  void erase(RoomKey key) {
    const WorkerId worker = std::exchange(key.worker, {});
    const auto room = rooms_.find(key);
    room->second.erase(worker);
    if (room->second.empty()) rooms_.erase(room);
    --size_;
  }

  // Visits, in order, the workers with enough CPU, memory and GPU. Each step passes over all the
  // rooms that fall short in the same way.
  void ForEachCovering(const Resources& need, const auto& visit) const {
    const auto gpu = static_cast<std::int32_t>(need.gpu_millis);
    for (auto room = rooms_.begin(); room != rooms_.end();) {
      RoomKey key = room->first;
      if (key.gpu_reach < gpu || key.cpu_millis < need.cpu_millis) {
        room = rooms_.lower_bound(
            {key.use, std::max(key.gpu_reach, gpu), need.cpu_millis, need.memory_bytes});
      } else if (key.memory_bytes < need.memory_bytes) {
        room = rooms_.lower_bound({key.use, key.gpu_reach, key.cpu_millis, need.memory_bytes});
      } else {
        for (const WorkerId worker : (room++)->second) {
          key.worker = worker;
          const Next next = visit(std::as_const(key));
          if (next == Next::kNothing) return;
          if (next == Next::kOtherRoom) break;
        }
      }
    }
  }
  void ForEach(const auto& visit) const {
    for (const auto& [key, workers] : rooms_) std::ranges::for_each(workers, visit);
  }

  [[nodiscard]] std::int64_t size() const { return size_; }
  bool operator==(const RoomSet&) const = default;

 private:
  absl::btree_map<RoomKey, absl::btree_set<WorkerId>> rooms_;  // The keys name no worker.
  std::int64_t size_ = 0;
};

}  // namespace muster::core
