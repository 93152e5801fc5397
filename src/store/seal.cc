#include "store/seal.h"

#include <zlib.h>

namespace muster::store {
namespace {

constexpr std::size_t kChecksumBytes = 4;

std::string Checksum(std::string_view body) {
  // Starting from 1 keeps an empty body from having the checksum that zeroed bytes would give it.
  const auto crc = ::crc32_z(1, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return {static_cast<char>(crc), static_cast<char>(crc >> 8), static_cast<char>(crc >> 16),
          static_cast<char>(crc >> 24)};
}

}  // namespace

std::string Seal(const google::protobuf::MessageLite& message) {
  std::string bytes;
  bytes.reserve(message.ByteSizeLong() + kChecksumBytes);
  message.AppendToString(&bytes);
  bytes += Checksum(bytes);
  return bytes;
}

bool Unseal(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.size() < kChecksumBytes) return false;
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  return bytes.ends_with(Checksum(body)) &&
         message.ParseFromArray(body.data(), static_cast<int>(body.size()));
}

}  // namespace muster::store
