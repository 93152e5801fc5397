#pragma once

#include <optional>
#include <utility>

#include <absl/container/btree_set.h>

namespace muster::core {

// Deadlines as data, in order. They are derived from records, and rebuilt on load.
template <typename Time, typename Key>
class Timers {
 public:
  void Set(Time at, const Key& key) { entries_.emplace(at, key); }
  void Cancel(Time at, const Key& key) { entries_.erase({at, key}); }

  std::optional<Key> PopDue(Time now) {
    if (Next() > now) return std::nullopt;
    return entries_.extract(entries_.begin()).value().second;
  }

  [[nodiscard]] Time Next() const {
    return entries_.empty() ? Time::max() : entries_.begin()->first;
  }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  bool operator==(const Timers&) const = default;

 private:
  absl::btree_set<std::pair<Time, Key>> entries_;
};

}  // namespace muster::core
