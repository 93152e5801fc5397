#include <fcntl.h>

#include <array>
#include <memory>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/file.h"
#include "base/limits.h"
#include "blobs/blob_store.h"

namespace muster::blobs {
namespace {

constexpr std::size_t kDigestBytes = 32;

}  // namespace

bool IsDigest(std::string_view text) {
  return text.size() == 2 * kDigestBytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Result<std::string> DigestOfFile(const std::filesystem::path& file) {
  MUSTER_ASSIGN(const Fd input, OpenFile(file, O_RDONLY));
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  MUSTER_CHECK(EVP_DigestInit_ex(hash.get(), EVP_sha256(), nullptr) == 1);
  for (std::uint64_t offset = 0;;) {
    MUSTER_ASSIGN(const std::string piece, ReadAt(input, offset, 64 * kKiB));
    if (piece.empty()) break;
    EVP_DigestUpdate(hash.get(), piece.data(), piece.size());
    offset += piece.size();
  }
  std::array<unsigned char, kDigestBytes> digest{};
  EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace muster::blobs
