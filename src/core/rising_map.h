#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "base/result.h"
#include "core/warm.h"

namespace muster::core {

// A map in one block of memory, for keys that come in rising order and leave near either end. A
// large pool's workers are never in the cache, and a tree costs several misses where this costs
// one.
template <typename Key, typename Value>
class RisingMap {
 public:
  using Entry = std::pair<Key, Value>;

  auto begin() { return entries_.begin() + gap_; }
  auto end() { return entries_.end(); }
  [[nodiscard]] auto begin() const { return entries_.begin() + gap_; }
  [[nodiscard]] auto end() const { return entries_.end(); }
  auto rbegin() { return std::reverse_iterator(end()); }
  auto rend() { return std::reverse_iterator(begin()); }
  [[nodiscard]] std::size_t size() const { return end() - begin(); }
  [[nodiscard]] bool empty() const { return begin() == end(); }

  auto find(Key key) { return Find(*this, key); }
  [[nodiscard]] auto find(Key key) const { return Find(*this, key); }
  [[nodiscard]] bool contains(Key key) const { return find(key) != end(); }
  Value& at(Key key) { return At(*this, key); }
  [[nodiscard]] const Value& at(Key key) const { return At(*this, key); }

  void WarmFront() const {
    constexpr std::size_t kEntries = 16;
    Warm(entries_.data() + gap_, std::min(size(), kEntries) * sizeof(Entry));
  }

  void Append(Key key, const Value& value) {
    MUSTER_CHECK(empty() || entries_.back().first < key);
    if (gap_ >= std::ssize(*this))
      entries_.erase(entries_.begin(), entries_.begin() + std::exchange(gap_, 0));
    entries_.emplace_back(key, value);
  }

  // The shorter side closes up.
  Value Take(Key key) {
    const auto entry = find(key);
    const Value value = entry->second;
    if (entry - begin() < end() - entry) {
      std::move_backward(begin(), entry, std::next(entry));
      ++gap_;
    } else {
      entries_.erase(entry);
    }
    return value;
  }

 private:
  static auto Find(auto& map, Key key) {
    const auto entry = std::ranges::lower_bound(map.begin(), map.end(), key, {}, &Entry::first);
    return entry != map.end() && entry->first == key ? entry : map.end();
  }
  static auto& At(auto& map, Key key) {
    const auto entry = Find(map, key);
    MUSTER_CHECK(entry != map.end());
    return entry->second;
  }

  std::vector<Entry> entries_;
  std::ptrdiff_t gap_ = 0;  // Entries at the front that have left.
};

}  // namespace muster::core
