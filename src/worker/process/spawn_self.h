#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/result.h"

namespace muster::process {

constexpr int kDevNull = -1;
constexpr int kInherited = -2;

// Starts this program again, under another name. The child gets `descriptors` as its own from 0,
// and no others. It has every signal blocked, and a session of its own, out of reach of the
// terminal's Ctrl-C. It has no environment, where a command could read a token.
Result<pid_t> SpawnSelf(std::vector<std::string> arguments, const std::vector<int>& descriptors);

}  // namespace muster::process
