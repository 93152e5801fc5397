#include "blobs/blob_id.h"

#include <charconv>

#include "blobs/digest.h"

namespace muster::blobs {

BlobId BlobId::Of(std::string_view bytes) {
  return {.hash = DigestOf(bytes), .size = std::ssize(bytes)};
}

Result<BlobId> BlobId::From(std::string_view hash, std::int64_t size) {
  if (!IsDigest(hash)) {
    return Fail(Code::kInvalid,
                "a digest's hash is not 64 lower-case hex digits; only SHA-256 is served");
  }
  if (size < 0) return Fail(Code::kInvalid, "the digest {} has a negative size", hash);
  return BlobId{.hash = std::string(hash), .size = size};
}

Result<BlobId> BlobId::Parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const std::string_view digits = text.substr(slash + 1);
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
  if (slash == std::string_view::npos || error != std::errc() || end != digits.end())
    return Fail(Code::kInvalid, "a digest is not written as HASH/SIZE");
  return From(text.substr(0, slash), size);
}

std::string BlobId::ToString() const { return fmt::format("{}/{}", hash, size); }

bool BlobId::IsEmptyBlob() const {
  static const BlobId empty = Of("");
  return *this == empty;
}

}  // namespace muster::blobs
