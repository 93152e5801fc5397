#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "core/workers/worker.h"

namespace muster::core {

// What workers have in common when any task that suits one suits the others.
struct WorkerKind {
  Resources capacity;
  bool runs_commands = false;
  std::set<std::string> handlers;
  bool takes_users = false;

  auto operator<=>(const WorkerKind&) const = default;
};

// Whether a worker of this kind, if empty, could run a task of this shape.
bool Suits(const auto& kind, const Shape& shape) {
  return (shape.handler.empty() ? kind.runs_commands : kind.handlers.contains(shape.handler)) &&
         (kind.takes_users || !shape.untrusted) && kind.capacity.Covers(shape.resources);
}

// The workers that take work, in classes by kind.
class WorkerIndex {
 public:
  struct Class {
    absl::btree_set<std::pair<Resources, WorkerId>> by_free;
    // Those that want to prefetch more, by how much they have.
    absl::btree_set<std::pair<std::size_t, WorkerId>> by_prefetched;
    std::size_t members = 0;

    bool operator==(const Class&) const = default;
  };
  using Classes = std::map<WorkerKind, Class>;

  // Call this after any change to the worker. Its kind may change only while it takes no work.
  void Update(const Worker& worker);

  // The worker with the least free that has room for the shape now. Ties go to the oldest.
  [[nodiscard]] std::optional<WorkerId> BestFit(const Shape& shape) const;
  [[nodiscard]] const Classes& classes() const { return classes_; }

 private:
  struct Entry {
    Classes::iterator in_class;
    Resources free;
    std::optional<std::size_t> prefetched;
  };
  Classes classes_;
  absl::flat_hash_map<WorkerId, Entry> entries_;
};

}  // namespace muster::core
