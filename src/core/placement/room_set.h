#pragma once

#include <cstdint>
#include <limits>
#include <optional>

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

class RoomSet {
 public:
  using Keys = absl::btree_set<RoomKey>;
  // What a visitor wants to see next.
  enum class Next : std::uint8_t { kWorker, kOtherRoom, kNothing };

  // Visits, in order, the rooms with enough CPU, memory and GPU. Each step passes over all the
  // workers that fall short in the same way.
  void ForEachCovering(const Resources& need, const auto& visit) const {
    const auto gpu = static_cast<std::int32_t>(need.gpu_millis);
    for (auto key = keys.begin(); key != keys.end();) {
      if (key->gpu_reach < gpu || key->cpu_millis < need.cpu_millis) {
        key = keys.lower_bound(
            {key->use, std::max(key->gpu_reach, gpu), need.cpu_millis, need.memory_bytes});
      } else if (key->memory_bytes < need.memory_bytes) {
        key = keys.lower_bound({key->use, key->gpu_reach, key->cpu_millis, need.memory_bytes});
      } else if (const Next next = visit(*key); next == Next::kNothing) {
        return;
      } else {
        key = next == Next::kWorker ? std::next(key) : PastEquals(key);
      }
    }
  }

  bool operator==(const RoomSet&) const = default;

  Keys keys;

 private:
  [[nodiscard]] Keys::const_iterator PastEquals(Keys::const_iterator key) const {
    RoomKey last = *key;
    last.worker = WorkerId{std::numeric_limits<std::uint64_t>::max()};
    return ++key == keys.end() || *key > last ? key : keys.upper_bound(last);
  }
};

}  // namespace muster::core
