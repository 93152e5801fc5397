#include "providers/kubernetes/base64.h"

#include <cctype>

#include <openssl/evp.h>

namespace muster::providers::kubernetes {
namespace {

// Applies one of OpenSSL's block coders.
std::optional<std::string> Recode(decltype(&EVP_EncodeBlock) coder, std::string_view from) {
  std::string to(2 * from.size() + 4, '\0');
  const int size =
      coder(reinterpret_cast<unsigned char*>(to.data()),
            reinterpret_cast<const unsigned char*>(from.data()), static_cast<int>(from.size()));
  if (size < 0) return std::nullopt;
  to.resize(size);
  return to;
}

}  // namespace

std::string ToBase64(std::string_view bytes) { return Recode(EVP_EncodeBlock, bytes).value_or(""); }

std::optional<std::string> FromBase64(std::string text) {
  std::erase_if(text, [](unsigned char each) { return std::isspace(each) != 0; });
  std::optional<std::string> bytes = Recode(EVP_DecodeBlock, text);
  // OpenSSL decodes the padding too.
  const std::size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (!bytes || bytes->size() < padding) return std::nullopt;
  bytes->resize(bytes->size() - padding);
  return bytes;
}

}  // namespace muster::providers::kubernetes
