#include "store/seal.h"

#include <zlib.h>

#include <google/protobuf/io/coded_stream.h>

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
  const std::size_t size = message.ByteSizeLong();
  std::string bytes(size + kChecksumBytes, '\0');
  message.SerializeWithCachedSizesToArray(reinterpret_cast<Bytef*>(bytes.data()));
  bytes.replace(size, kChecksumBytes, Checksum({bytes.data(), size}));
  return bytes;
}

bool Unseal(std::string_view bytes, google::protobuf::MessageLite& message) {
  message.Clear();
  return UnsealInto(bytes, message);
}

bool UnsealInto(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.size() < kChecksumBytes) return false;
  const std::string_view body = bytes.substr(0, bytes.size() - kChecksumBytes);
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const Bytef*>(body.data()),
                                               static_cast<int>(body.size()));
  return bytes.ends_with(Checksum(body)) && message.MergeFromCodedStream(&input);
}

}  // namespace muster::store
