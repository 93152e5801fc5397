#include "blobs/digest.h"

#include <fcntl.h>

#include <array>

#include <fmt/format.h>
#include <openssl/evp.h>

#include "base/file.h"
#include "base/limits.h"

namespace muster::blobs {
namespace {

constexpr std::size_t kDigestBytes = 32;

}  // namespace

Digester::Digester() : hash_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  MUSTER_CHECK(EVP_DigestInit_ex(hash_.get(), EVP_sha256(), nullptr) == 1);
}

void Digester::Add(std::string_view bytes) {
  EVP_DigestUpdate(hash_.get(), bytes.data(), bytes.size());
}

std::string Digester::Finish() {
  std::array<unsigned char, kDigestBytes> digest{};
  EVP_DigestFinal_ex(hash_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool IsDigest(std::string_view text) {
  return text.size() == 2 * kDigestBytes &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string DigestOf(std::string_view bytes) {
  Digester digester;
  digester.Add(bytes);
  return digester.Finish();
}

Result<std::string> DigestOfFile(const std::filesystem::path& file) {
  MUSTER_ASSIGN(const Fd input, OpenFile(file, O_RDONLY));
  Digester digester;
  for (std::uint64_t offset = 0;;) {
    MUSTER_ASSIGN(const std::string piece, ReadAt(input, offset, 64 * kKiB));
    if (piece.empty()) return digester.Finish();
    digester.Add(piece);
    offset += piece.size();
  }
}

}  // namespace muster::blobs
