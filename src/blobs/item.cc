#include "blobs/item.h"

#include <charconv>

#include <absl/strings/escaping.h>

#include "base/random.h"
#include "blobs/digest.h"

namespace muster::blobs {

std::string Item::FileName() const {
  return fmt::format("{}.{}", absl::BytesToHexString(key), file);
}

std::optional<BlobId> Item::AsBlob() const {
  BlobId id{.hash = absl::BytesToHexString(key), .size = size};
  return IsDigest(id.hash) ? std::optional(std::move(id)) : std::nullopt;
}

Item ItemOf(const BlobId& id) { return {.key = absl::HexStringToBytes(id.hash), .size = id.size}; }

std::optional<Item> ItemNamed(std::string_view file_name) {
  const std::size_t dot = file_name.find('.');
  if (dot == std::string_view::npos) return std::nullopt;
  Item item{.key = absl::HexStringToBytes(std::string(file_name.substr(0, dot)))};
  std::from_chars(file_name.begin() + dot + 1, file_name.end(), item.file);
  if (item.key.size() + 1 < KeyOfEntry("").size() || item.FileName() != file_name)
    return std::nullopt;
  return item;
}

std::string KeyOfEntry(std::string_view name) {
  return absl::HexStringToBytes(DigestOf(name)) + "e";
}

std::int64_t NewFileNumber() { return static_cast<std::int64_t>(RandomNumber() >> 1 | 1); }

}  // namespace muster::blobs
