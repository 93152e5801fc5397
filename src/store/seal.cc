#include "store/seal.h"

#include <farmhash.h>

namespace muster::store {
namespace {

constexpr std::size_t kChecksumBytes = 4;

std::string Checksum(std::string_view body) {
  const std::uint64_t sum = util::Fingerprint64(body.data(), body.size());
  return {static_cast<char>(sum), static_cast<char>(sum >> 8), static_cast<char>(sum >> 16),
          static_cast<char>(sum >> 24)};
}

}  // namespace

std::string Seal(const google::protobuf::MessageLite& message) {
  const std::size_t size = message.ByteSizeLong();
  std::string bytes(size + kChecksumBytes, '\0');
  message.SerializeWithCachedSizesToArray(reinterpret_cast<std::uint8_t*>(bytes.data()));
  bytes.replace(size, kChecksumBytes, Checksum({bytes.data(), size}));
  return bytes;
}

bool Unseal(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.size() < kChecksumBytes) return false;
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  return bytes.ends_with(Checksum(body)) &&
         message.ParseFromArray(body.data(), static_cast<int>(body.size()));
}

}  // namespace muster::store
