#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "blobs/cache.h"

// How every cache checks what comes in and what goes out.
namespace muster::blobs {

std::unexpected<Error> Absent(const BlobId& id);
Result<> CheckMatch(const BlobId& claimed, const BlobId& actual);
Result<> CheckWithin(const BlobId& claimed, std::int64_t sent);

std::unique_ptr<Cache::Reader> ReaderOf(std::string bytes);

// It is never asked for bytes past the blob's end, so a piece that is short shows damage.
using Source = std::function<Result<std::string>(std::int64_t offset, std::size_t size)>;
using OnDamage = std::function<std::unexpected<Error>()>;
// Whoever reads a damaged blob in order from its start is refused the last piece.
std::unique_ptr<Cache::Reader> CheckedReader(BlobId id, Source source, OnDamage on_damage);

// An entry has no digest to be checked by, so it is stored with a checksum, and with its key.
struct Entry {
  std::string key;
  std::string value;
};
std::string SealEntry(std::string_view key, std::string_view value);
// Nothing if it is damaged.
std::optional<Entry> UnsealEntry(std::string_view sealed);

}  // namespace muster::blobs
