#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "cli/context.h"
#include "muster/client.h"

// Bringing back the files that tasks have made.
namespace muster::cli {

struct FetchRequest {
  std::optional<std::uint64_t> task;
  std::string into;  // Empty for the current directory.
  bool waits_for_ever = false;
  std::stop_token stop;
};

struct Fetched {
  std::int64_t tasks = 0;  // That had anything.
  std::int64_t files = 0;  // Links too.
  std::int64_t bytes = 0;
  std::int64_t unfinished = 0;
  std::vector<std::string> unmatched;  // Globs that matched nothing in some task.
  std::string sentence;
};

// Of the tasks that have ended. Unless there is one task, each has a directory named by its number.
// One task's trouble does not keep the others' files back.
Result<Fetched> FetchFiles(const Context& context, Client& client, const v1::Job& job,
                           const FetchRequest& request);

// For a command that has waited for the job, and would exit with `code`. A failure to fetch turns
// only success into `code_on_error`.
int FetchAfterWaiting(const Context& context, Client& client, const v1::Job& job, int code,
                      int code_on_error, std::stop_token stop = {});

}  // namespace muster::cli
