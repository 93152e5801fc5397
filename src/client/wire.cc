#include "client/wire.h"

#include <algorithm>

#include <google/protobuf/stubs/common.h>

#include "base/limits.h"

namespace muster::client {

bool IsGpuName(std::string_view name) { return name == "gpu" || name == "nvidia.com/gpu"; }

Resources FromWire(const v1::Resources& wire) {
  Resources resources{.cpu_millis = wire.cpu_millis(),
                      .memory_bytes = wire.memory_bytes(),
                      .gpu_millis = wire.gpu_millis()};
  for (const auto& [name, amount] : wire.named()) {
    if (IsGpuName(name)) {
      resources.gpu_millis = std::max(resources.gpu_millis, amount * kWholeGpu);
    } else {
      resources.Set(name, amount);
    }
  }
  return resources;
}

void ToWire(const Resources& resources, v1::Resources& wire) {
  wire.set_cpu_millis(resources.cpu_millis);
  wire.set_memory_bytes(resources.memory_bytes);
  wire.set_gpu_millis(resources.gpu_millis);
  wire.mutable_named()->insert(resources.named.begin(), resources.named.end());
}

std::string ToMessageText(std::string_view text) {
  const std::string cut(text.substr(0, kMaxOutcomeMessageBytes));
  std::string coerced(cut.size(), '\0');
  return {google::protobuf::internal::UTF8CoerceToStructurallyValid(cut, coerced.data(), '?'),
          cut.size()};
}

}  // namespace muster::client
