#include "store/sql/packing.h"

#include <zstd.h>

#include <climits>

#include "base/limits.h"
#include "base/result.h"
#include "store/seal.h"

namespace muster::store::sql {
namespace {

constexpr std::size_t kWorthCompressingBytes = 4 * kKiB;
// It finds what repeats, and spends nothing on the rest.
constexpr int kQuickLevel = -1;

}  // namespace

std::string Pack(const stored::Edits& edits) {
  const std::size_t bytes = edits.ByteSizeLong();
  if (bytes < kWorthCompressingBytes) return Seal(edits);
  std::string plain(bytes, '\0');
  edits.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(plain.data()));
  stored::Edits packed;
  std::string& frame = *packed.mutable_compressed();
  frame.resize(ZSTD_compressBound(plain.size()));
  const std::size_t size =
      ZSTD_compress(frame.data(), frame.size(), plain.data(), plain.size(), kQuickLevel);
  MUSTER_CHECK(ZSTD_isError(size) == 0);
  frame.resize(size);
  return Seal(packed);
}

bool Unpack(std::string_view bytes, stored::Edits& edits) {
  if (!Unseal(bytes, edits)) return false;
  const std::string& frame = edits.compressed();
  if (frame.empty()) return true;
  const std::uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > INT_MAX) return false;
  std::string plain(size, '\0');
  return ZSTD_decompress(plain.data(), size, frame.data(), frame.size()) == size &&
         edits.ParseFromString(plain);
}

}  // namespace muster::store::sql
