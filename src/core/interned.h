#pragma once

#include <cstdint>
#include <map>

#include <absl/container/flat_hash_map.h>

#include "base/ids.h"

namespace muster::core {

// Gives equal values one id, and frees each with its last use. The ids mean nothing after a
// reload, so they are never stored.
template <typename Value, typename Id>
class Interned {
 public:
  Id Acquire(const Value& value) {
    const auto [entry, is_new] = entries_.try_emplace(value);
    if (is_new) {
      entry->second.id = TakeNext(next_id_);
      by_id_.emplace(entry->second.id, entry);
    }
    ++entry->second.uses;
    return entry->second.id;
  }
  void Acquire(Id id) { ++by_id_.at(id)->second.uses; }
  void Release(Id id) {
    const auto entry = by_id_.at(id);
    if (--entry->second.uses > 0) return;
    by_id_.erase(id);
    entries_.erase(entry);
  }

  const Value& operator[](Id id) const { return by_id_.at(id)->first; }
  [[nodiscard]] bool Contains(const Value& value) const { return entries_.contains(value); }
  [[nodiscard]] std::int64_t Uses(Id id) const { return by_id_.at(id)->second.uses; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Id id{};
    std::int64_t uses = 0;
  };
  std::map<Value, Entry> entries_;
  absl::flat_hash_map<Id, typename std::map<Value, Entry>::iterator> by_id_;
  Id next_id_{};
};

}  // namespace muster::core
