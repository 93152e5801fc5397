#pragma once

#include <string>
#include <string_view>

#include "base/resources.h"
#include "muster/v1/task.pb.h"

// Conversions that both ends of the worker protocol need.
namespace muster::client {

// As a named resource, each of these means whole GPUs.
bool IsGpuName(std::string_view name);

Resources FromWire(const v1::Resources& wire);
void ToWire(const Resources& resources, v1::Resources& wire);

// Protobuf refuses a whole message for one string that is not UTF-8. This replaces such bytes, and
// cuts the text to the limit on an outcome's message.
std::string ToMessageText(std::string_view text);

}  // namespace muster::client
