#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/result.h"
#include "cli/context.h"
#include "config/queue_file.h"

// Files that a command reads whole. Any of them may be a pipe, and "-" is stdin.
namespace muster::cli {

// What messages call it.
std::string InputName(const std::string& path);
// `kind` completes "too big for ...".
Result<std::string> ReadInput(const std::string& path, std::size_t max_bytes,
                              std::string_view kind);

Result<std::string> ReadQueueFile(const std::string& path);
// Tells the user of every error, and returns the exit code.
int RefuseFile(const Context& context, const std::string& path,
               const std::vector<config::Finding>& errors);
void RemarkOnFile(const std::string& path, const std::vector<config::Finding>& warnings);

}  // namespace muster::cli
