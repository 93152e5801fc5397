#pragma once

#include <string>
#include <string_view>

#include <google/protobuf/message_lite.h>

namespace muster::store {

// The message, then the low four bytes of its FarmHash fingerprint, which never changes.
std::string Seal(const google::protobuf::MessageLite& message);
// Returns false if the bytes are damaged.
bool Unseal(std::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace muster::store
