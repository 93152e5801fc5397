#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace google::protobuf {
class EnumValueDescriptor;
class Message;
}  // namespace google::protobuf

// Messages as the JSON that docs/http.md describes. Protobuf's own mapping would put a command's
// arguments in base64, and every id in quotes.
namespace muster::server {

// Each is one line.
std::string ToJson(const google::protobuf::Message& message);
std::string ToJson(const Error& error);

Result<> MergeJson(std::string_view text, google::protobuf::Message& message);
// For a part of a URL. `name` may reach into a message or a map: "resume.task", "tags.branch".
Result<> MergeParameter(std::string_view name, const std::string& value,
                        google::protobuf::Message& message);

// "out_of_memory" for REASON_OUT_OF_MEMORY. Empty for one that is unspecified.
std::string JsonNameOf(const google::protobuf::EnumValueDescriptor& value);

}  // namespace muster::server
