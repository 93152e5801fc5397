#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"

namespace muster::blobs {

// What the Remote Execution API calls a digest. Both parts must match for a blob to be found.
struct BlobId {
  std::string hash;  // As digest.h has it.
  std::int64_t size = 0;

  static BlobId Of(std::string_view bytes);
  // These two are kInvalid unless it is well formed. The text is "HASH/SIZE".
  static Result<BlobId> From(std::string_view hash, std::int64_t size);
  static Result<BlobId> Parse(std::string_view text);

  [[nodiscard]] std::string ToString() const;
  // That one exists everywhere, without being stored.
  [[nodiscard]] bool IsEmptyBlob() const;

  auto operator<=>(const BlobId&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash state, const BlobId& id) {
    return Hash::combine(std::move(state), id.hash, id.size);
  }
};

}  // namespace muster::blobs
