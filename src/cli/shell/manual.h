#pragma once

#include <string>

#include "cli/command.h"

namespace muster::cli {

// muster(1), in roff.
std::string ManualPage(const Command& root);

}  // namespace muster::cli
