#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/message_lite.h>

namespace muster::store {

// The message, then its CRC-32.
std::string Seal(const google::protobuf::MessageLite& message);
// Returns false if the bytes are damaged.
bool Unseal(std::string_view bytes, google::protobuf::MessageLite& message);
// The same, but it merges them with what the message has.
bool UnsealInto(std::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace muster::store
