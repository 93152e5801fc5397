#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include <absl/container/flat_hash_map.h>

namespace muster::engine {

// What a lookup in the store would miss, because the batch that writes it is not yet committed.
template <typename Key, typename Value>
class Recent {
 public:
  void Put(Key key, Value value, std::uint64_t batch) {
    entries_.insert_or_assign(key, std::pair(batch, std::move(value)));
    by_batch_.emplace_back(batch, std::move(key));
  }

  [[nodiscard]] std::optional<Value> Find(const Key& key) const {
    const auto entry = entries_.find(key);
    if (entry == entries_.end()) return std::nullopt;
    return entry->second.second;
  }

  void Committed(std::uint64_t batch) {
    for (; !by_batch_.empty() && by_batch_.front().first <= batch; by_batch_.pop_front()) {
      const auto entry = entries_.find(by_batch_.front().second);
      if (entry != entries_.end() && entry->second.first <= batch) entries_.erase(entry);
    }
  }

 private:
  absl::flat_hash_map<Key, std::pair<std::uint64_t, Value>> entries_;
  std::deque<std::pair<std::uint64_t, Key>> by_batch_;
};

}  // namespace muster::engine
