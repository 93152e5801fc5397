#pragma once

#include <charconv>

#include "blobs/blob_id.h"
#include "core/placement/footprint.h"

namespace muster::blobs {

// By which a core knows where the blob has been.
inline core::BlobKey KeyOf(const BlobId& id) {
  std::uint64_t front = 0;
  std::from_chars(id.hash.data(), id.hash.data() + (2 * sizeof(front)), front, 16);
  return core::BlobKey{front};
}

}  // namespace muster::blobs
