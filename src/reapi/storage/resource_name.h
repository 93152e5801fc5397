#pragma once

#include <string_view>

#include "blobs/blob_id.h"

namespace muster::reapi {

// What a ByteStream call names. Every instance has the same blobs, so that part is dropped.
struct Resource {
  blobs::BlobId id;
  bool is_compressed = false;
};

Result<Resource> ParseReadName(std::string_view name);
Result<Resource> ParseWriteName(std::string_view name);

}  // namespace muster::reapi
