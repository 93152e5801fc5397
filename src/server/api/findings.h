#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/queue_file.h"

// What a parser found in a caller's file, in a form that an answer can carry.
namespace muster::server {

// Printable, and of bounded length.
std::string LineOf(std::string_view file_name, const config::Finding& finding);
// A line for each of as many as fit. `see_rest` tells how to see any others.
std::unexpected<Error> Refusal(std::string_view file_name,
                               const std::vector<config::Finding>& errors,
                               std::string_view see_rest);

}  // namespace muster::server
