#pragma once

#include <cstdint>

#include <absl/container/btree_map.h>

namespace muster::core {

// Counts by key, with no entry for a count of 0.
template <typename Key>
using Tally = absl::btree_map<Key, std::int64_t>;

template <typename Key>
void Count(Tally<Key>& tally, const Key& key, std::int64_t change) {
  const auto entry = tally.try_emplace(key).first;
  entry->second += change;
  if (entry->second == 0) tally.erase(entry);
}

// Makes `key` a member of `set`, or not.
template <typename Set>
void SetMembership(Set& set, const typename Set::key_type& key, bool member) {
  if (member) {
    set.insert(key);
  } else {
    set.erase(key);
  }
}

}  // namespace muster::core
