#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "blobs/blob_id.h"

namespace muster::blobs {

// About what an index spends on a row, which is most of what a tiny blob costs.
constexpr std::int64_t kRowBytes = 128;

// A blob or an entry, as an index knows it.
struct Item {
  std::string key;
  std::int64_t size = 0;
  // Part of the name of its file or object; zero if the index holds its bytes. It is random, so
  // that one upload of a blob never meets the file of another.
  std::int64_t file = 0;

  // What it counts for against the capacity.
  [[nodiscard]] std::int64_t Charge() const { return file == 0 ? size + kRowBytes : size; }
  [[nodiscard]] std::string FileName() const;
  // Nothing for an entry.
  [[nodiscard]] std::optional<BlobId> AsBlob() const;
};

Item ItemOf(const BlobId& id);
// With no size.
std::optional<Item> ItemNamed(std::string_view file_name);
// It is a byte longer than that of any blob.
std::string KeyOfEntry(std::string_view name);
std::int64_t NewFileNumber();

// Whether a lookup counts as a use.
enum class Look : std::uint8_t { kUse, kPeek };

struct Found {
  Item item;
  std::string bytes;  // If it has no file.
};

}  // namespace muster::blobs
