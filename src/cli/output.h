#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/result.h"
#include "cli/context.h"
#include "muster/client.h"

// What tasks produced, passed on to the user.
namespace muster::cli {

// Each stream goes to its namesake, unaltered; with --json, all go to stdout as objects.
Result<> PrintLogs(const Context& context, Client& client, const v1::ReadLogsRequest& request);

// The same, with each line begun by the number of its task.
Result<> PrintLabelledLogs(Client& client, const v1::ReadLogsRequest& request);

// The output of all members at once, as it comes, with each line begun by its member's rank.
Result<> PrintGangLogs(const Context& context, Client& client, const v1::Job& gang,
                       v1::ReadLogsRequest request);

// The results of a handler job, one a line in the order of its tasks. A lone result is exact,
// except on a terminal. Returns how many tasks have no result.
Result<std::uint32_t> PrintResults(Client& client, const v1::Job& job);

struct TaskFilter {
  std::vector<v1::TaskState> states;  // Empty for all.
  std::optional<std::uint64_t> task;
};

// As a table, JSON or CSV.
Result<int> PrintTasks(const Context& context, Client& client, std::uint64_t job,
                       const TaskFilter& filter, bool csv);

}  // namespace muster::cli
