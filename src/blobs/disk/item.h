#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/strings/escaping.h>

#include "base/limits.h"
#include "blobs/blob_id.h"
#include "blobs/digest.h"

namespace muster::blobs::disk {

// A file costs three syncs, and a row a share of one.
constexpr std::int64_t kMaxInlineBytes = 128 * kKiB;
// About what the index spends on a row, which is most of what a tiny blob costs.
constexpr std::int64_t kRowBytes = 128;

// A blob or an entry, as the index knows it.
struct Item {
  std::string key;
  std::int64_t size = 0;
  // Part of its file's name; zero if the index holds its bytes. It is random, so that one upload of
  // a blob never meets the file of another.
  std::int64_t file = 0;

  // What it counts for against the capacity.
  [[nodiscard]] std::int64_t Charge() const { return file == 0 ? size + kRowBytes : size; }
};

inline Item ItemOf(const BlobId& id) {
  return {.key = absl::HexStringToBytes(id.hash), .size = id.size};
}

// It is a byte longer than that of any blob.
inline std::string KeyOfEntry(std::string_view name) {
  return absl::HexStringToBytes(DigestOf(name)) + "e";
}

}  // namespace muster::blobs::disk
