#pragma once

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

#include "blobs/item.h"

namespace muster::blobs {

// Cache::FindMissing, for the index of either kind of cache.
template <typename Index>
Result<std::vector<BlobId>> MissingFrom(Index& index, std::span<const BlobId> ids) {
  std::vector<Item> items;
  std::ranges::transform(ids, std::back_inserter(items), ItemOf);
  MUSTER_ASSIGN(const std::vector<bool> found, index.Contains(items));
  std::vector<BlobId> missing;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!found[i] && !ids[i].IsEmptyBlob()) missing.push_back(ids[i]);
  }
  return missing;
}

}  // namespace muster::blobs
