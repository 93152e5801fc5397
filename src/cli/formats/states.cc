#include "cli/formats/states.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "client/outcome.h"

namespace muster::cli {

std::vector<std::string> StateNames() {
  std::vector<std::string> names;
  for (int number = v1::TASK_STATE_WAITING; number <= v1::TaskState_MAX; ++number) {
    names.push_back(NameOf(static_cast<v1::TaskState>(number)));
  }
  return names;
}

Result<v1::TaskState> ParseState(std::string_view text) {
  const std::vector<std::string> names = StateNames();
  const auto found = std::ranges::find(names, text);
  if (found == names.end()) {
    return Fail(Code::kInvalid, "'{}' is not one of {}", text, absl::StrJoin(names, ", "));
  }
  return static_cast<v1::TaskState>(v1::TASK_STATE_WAITING + (found - names.begin()));
}

}  // namespace muster::cli
