#pragma once

#include <cstdint>
#include <vector>

namespace muster::core {

// Stands for a blob. Two that share one cost only a poorer choice of worker.
enum class BlobKey : std::uint64_t {};

struct Input {
  BlobKey key{};
  std::int64_t bytes = 0;
};

// The few largest things that a task must fetch. It only breaks ties, so it is never stored.
using Footprint = std::vector<Input>;
constexpr std::size_t kFootprintSize = 8;

}  // namespace muster::core
