#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace muster::v1 {
enum TaskState : int;
}

// The states of jobs and tasks, as --state takes them.
namespace muster::cli {

std::vector<std::string> StateNames();
Result<v1::TaskState> ParseState(std::string_view text);

}  // namespace muster::cli
