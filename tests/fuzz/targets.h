#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace muster::fuzz {

// A parser of ours. It may refuse any input. What it accepts must hold up where it is used.
struct Target {
  std::string name;
  // The value says whether the input was accepted. An error is a fault.
  Result<bool> (*check)(std::string_view input);
  std::vector<std::string> seeds;  // Each is accepted.
};

const std::vector<Target>& Targets();

}  // namespace muster::fuzz
