#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/ids.h"
#include "base/result.h"

namespace muster::core {

// A map of ids that are given out in order. Neighbours share a page, so among a million entries the
// recent ones stay in the cache, where a hash would scatter them. A value never moves.
template <typename Id, typename Value>
class PagedMap {
 public:
  [[nodiscard]] bool empty() const { return pages_.empty(); }

  [[nodiscard]] Value* Find(Id id) const {
    const auto page = pages_.find(Number(id) / kPageSize);
    return page == pages_.end() ? nullptr : page->second->values[Number(id) % kPageSize].get();
  }
  [[nodiscard]] Value& at(Id id) const {
    Value* value = Find(id);
    MUSTER_CHECK(value != nullptr);
    return *value;
  }

  Value& Add(Id id) {
    std::unique_ptr<Page>& page = pages_[Number(id) / kPageSize];
    if (!page) page = std::make_unique<Page>();
    std::unique_ptr<Value>& value = page->values[Number(id) % kPageSize];
    MUSTER_CHECK(!value);
    ++page->used;
    return *(value = std::make_unique<Value>());
  }
  void Erase(Id id) {
    const auto page = pages_.find(Number(id) / kPageSize);
    page->second->values[Number(id) % kPageSize].reset();
    if (--page->second->used == 0) pages_.erase(page);
  }

  // For audits alone, since the order differs between runs.
  [[nodiscard]] std::vector<std::pair<Id, const Value&>> List() const {
    std::vector<std::pair<Id, const Value&>> all;
    for (const auto& [number, page] : pages_) {
      for (std::uint64_t i = 0; i < kPageSize; ++i) {
        if (page->values[i]) all.emplace_back(Id{(number * kPageSize) + i}, *page->values[i]);
      }
    }
    return all;
  }

 private:
  static constexpr std::uint64_t kPageSize = 63;  // With its count, a page has 512 bytes.
  struct Page {
    std::uint64_t used = 0;
    std::array<std::unique_ptr<Value>, kPageSize> values;
  };

  absl::flat_hash_map<std::uint64_t, std::unique_ptr<Page>> pages_;
};

}  // namespace muster::core
