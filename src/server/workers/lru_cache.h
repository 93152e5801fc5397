#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <absl/container/btree_map.h>

namespace muster::server {

// Keeps values up to a total size. Once full it drops the least recently used eighth, which spares
// it a list in order of use.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  void Put(const Key& key, Value value, std::size_t bytes) {
    Entry& entry = entries_.try_emplace(entries_.end(), key)->second;
    bytes_ += bytes - entry.bytes;
    entry = {.value = std::move(value), .bytes = bytes, .used = ++uses_};
    while (bytes_ > capacity_bytes_) DropOldest();
  }

  // The value with the greatest key that is not above `key`, or null. It lasts until a change.
  const Value* AtOrBefore(const Key& key) {
    auto entry = entries_.upper_bound(key);
    if (entry == entries_.begin()) return nullptr;
    (--entry)->second.used = ++uses_;
    return &entry->second.value;
  }

  // Those from `first` up to, and without, `end`.
  void Drop(const Key& first, const Key& end) {
    for (auto entry = entries_.lower_bound(first); entry != entries_.end() && entry->first < end;) {
      bytes_ -= entry->second.bytes;
      entry = entries_.erase(entry);
    }
  }

 private:
  struct Entry {
    Value value;
    std::size_t bytes = 0;
    std::uint64_t used = 0;
  };

  void DropOldest() {
    std::vector<std::uint64_t> uses;
    uses.reserve(entries_.size());
    for (const auto& [key, entry] : entries_) uses.push_back(entry.used);
    const auto last = uses.begin() + (std::ssize(uses) / 8);
    std::ranges::nth_element(uses, last);
    absl::erase_if(entries_, [&](const auto& each) {
      if (each.second.used <= *last) bytes_ -= each.second.bytes;
      return each.second.used <= *last;
    });
  }

  const std::size_t capacity_bytes_;
  std::size_t bytes_ = 0;
  std::uint64_t uses_ = 0;
  absl::btree_map<Key, Entry> entries_;
};

}  // namespace muster::server
