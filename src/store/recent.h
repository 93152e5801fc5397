#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include <absl/container/flat_hash_map.h>

namespace muster::store {

// A key or a name, and whose it is.
struct UsersText {
  std::string text;
  std::string user;

  auto operator<=>(const UsersText&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const UsersText& key) {
    return Hash::combine(std::move(hash), key.text, key.user);
  }
};

// What a lookup in a table would miss, because it is not there yet. Most keys come in rising order,
// so nothing is indexed until one is sought that is no higher than the rest.
template <typename Value>
class Recent {
 public:
  void Put(UsersText key, Value value, std::uint64_t stamp) {
    if (highest_ < key) highest_ = key;
    entries_.emplace_back(std::move(key), std::move(value), stamp);
  }

  // The latest.
  std::optional<Value> Find(const UsersText& key) {
    if (highest_ < key) return std::nullopt;
    for (; indexed_ < entries_.size(); ++indexed_)
      index_[entries_[indexed_].key] = &entries_[indexed_];
    const auto found = index_.find(key);
    if (found == index_.end()) return std::nullopt;
    return found->second->value;
  }

  // From the oldest, as far as the first with a higher stamp.
  void ForgetUpTo(std::uint64_t stamp) {
    for (; !entries_.empty() && entries_.front().stamp <= stamp; entries_.pop_front()) {
      if (indexed_ == 0) continue;
      --indexed_;
      const auto found = index_.find(entries_.front().key);
      if (found->second == &entries_.front()) index_.erase(found);
    }
    if (entries_.empty()) highest_ = {};
  }

 private:
  struct Entry {
    UsersText key;
    Value value;
    std::uint64_t stamp = 0;
  };

  std::deque<Entry> entries_;
  UsersText highest_;
  absl::flat_hash_map<UsersText, const Entry*> index_;
  std::size_t indexed_ = 0;  // Of the entries, from the oldest.
};

}  // namespace muster::store
