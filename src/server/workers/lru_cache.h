#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <memory>
#include <utility>

namespace muster::server {

// Keeps values up to a total size, and drops the least recently used.
template <typename Key, typename Value>
class LruCache {
 public:
  explicit LruCache(std::size_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  void Put(const Key& key, std::shared_ptr<const Value> value, std::size_t bytes) {
    if (const auto old = entries_.find(key); old != entries_.end()) Drop(old);
    entries_.emplace(key, Entry{std::move(value), bytes, by_use_.insert(by_use_.end(), key)});
    bytes_ += bytes;
    while (bytes_ > capacity_bytes_) Drop(entries_.find(by_use_.front()));
  }

  // The value with the greatest key that is not above `key`, or null.
  std::shared_ptr<const Value> AtOrBefore(const Key& key) {
    auto entry = entries_.upper_bound(key);
    if (entry == entries_.begin()) return nullptr;
    by_use_.splice(by_use_.end(), by_use_, (--entry)->second.use);
    return entry->second.value;
  }

  // Those from `first` up to, and without, `end`.
  void Drop(const Key& first, const Key& end) {
    for (auto entry = entries_.lower_bound(first); entry != entries_.end() && entry->first < end;) {
      Drop(entry++);
    }
  }

 private:
  struct Entry {
    std::shared_ptr<const Value> value;
    std::size_t bytes = 0;
    typename std::list<Key>::iterator use;
  };

  void Drop(typename std::map<Key, Entry>::iterator entry) {
    bytes_ -= entry->second.bytes;
    by_use_.erase(entry->second.use);
    entries_.erase(entry);
  }

  const std::size_t capacity_bytes_;
  std::size_t bytes_ = 0;
  std::map<Key, Entry> entries_;
  std::list<Key> by_use_;
};

}  // namespace muster::server
