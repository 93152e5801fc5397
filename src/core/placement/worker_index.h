#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "core/placement/gpu_mix.h"
#include "core/placement/room_set.h"
#include "core/placement/seating.h"

namespace muster::core {

// Whether a task may take room that is held for the reservation, and whether it would rather.
enum class Access : std::uint8_t { kOpenOnly, kHeldLast, kHeldFirst };

// The workers that take work, in classes by kind, and in each class by the room that they have.
class WorkerIndex {
 public:
  struct Class {
    RoomSet open;  // Every member.
    RoomSet held;  // Those with a hold again, with the room that is held.
    // Those that want to prefetch more, by how much they have.
    absl::btree_set<std::pair<std::size_t, WorkerId>> by_prefetched;

    bool operator==(const Class&) const = default;
  };
  using Classes = std::map<WorkerKind, Class>;

  // A class that suits a task. Any room in an earlier tier is better than any in a later one.
  struct Ranked {
    const WorkerKind* kind = nullptr;
    const Class* members = nullptr;
    int tier = 0;
    int grade = 0;  // By fitness and generation. Classes that tie have the same.
  };

  explicit WorkerIndex(const Shapes& shapes) : shapes_(shapes) {}

  // Keeping it (worker_index.cc).
  // Call this after any change to the worker. Its kind may change only while it takes no work.
  void Update(const Worker& worker);
  void SetNodeSort(const std::optional<NodeSort>& sort);
  void Observe(const Policy& task, std::uint32_t count);

  // Best first. It is valid until a worker is updated or another shape is asked about.
  [[nodiscard]] std::span<const Ranked> ClassesFor(ShapeId task) const;
  [[nodiscard]] std::vector<const Worker*> WorkersFor(ShapeId task) const;
  // Whether a task or a gang could start if the workers were empty.
  [[nodiscard]] bool CouldEverFit(ShapeId shape) const;
  // Whether some worker suits a task of each.
  [[nodiscard]] bool Compete(ShapeId one, ShapeId other) const;
  [[nodiscard]] const Classes& classes() const { return classes_; }

  // Searching it (best_fit.cc).
  // For a task or a gang, in the room that there is now.
  [[nodiscard]] std::optional<Seats> FindSeats(ShapeId shape, Access access) const;
  // Whether a seat on the first, which suits the task, would be the very same seat on the other.
  [[nodiscard]] bool FitEqually(ShapeId task, WorkerId first, WorkerId other) const;

 private:
  struct Entry {
    const Worker* worker = nullptr;
    Classes::iterator in_class;
    std::optional<RoomKey> open;
    std::optional<RoomKey> held;
    std::optional<std::size_t> prefetched;
  };
  using Shelf = RoomSet Class::*;
  using WeighedRoom = std::tuple<const Class*, std::int64_t, std::int64_t, std::uint64_t, ShapeId>;

  // worker_index.cc
  void File(Entry& entry, bool takes_work);
  [[nodiscard]] std::vector<Ranked> Rank(const Shape& task) const;

  // best_fit.cc
  [[nodiscard]] Room RoomAt(const RoomKey& key, Shelf shelf) const;
  [[nodiscard]] std::optional<Seat> BestSeat(ShapeId task, Access access) const;
  [[nodiscard]] std::optional<Seat> BestSeatIn(std::span<const Ranked> tier, Shelf shelf,
                                               ShapeId task) const;
  [[nodiscard]] std::optional<Seat> LeastFragmenting(std::span<const Ranked> tier, Shelf shelf,
                                                     ShapeId task) const;
  [[nodiscard]] std::vector<Offer> OffersNow(ShapeId member, Access access,
                                             std::size_t enough) const;

  const Shapes& shapes_;
  std::optional<NodeSort> node_sort_;
  GpuMix mix_;
  Classes classes_;
  absl::flat_hash_map<WorkerId, Entry> entries_;
  std::int64_t unclaimed_cpu_millis_ = 0;

  // Answers that are worth remembering. Each is dropped when what it rests on changes.
  mutable absl::flat_hash_map<ShapeId, std::vector<Ranked>> rankings_;
  mutable std::size_t ranked_ = 0;
  mutable absl::flat_hash_map<ShapeId, bool> gang_could_fit_;
  mutable absl::flat_hash_map<WeighedRoom, std::optional<GpuMix::Choice>> weighed_;
};

}  // namespace muster::core
