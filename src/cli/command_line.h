#pragma once

#include <span>
#include <string>
#include <variant>

#include "base/result.h"
#include "cli/command.h"

namespace muster::cli {

struct Help {
  std::string text;
};

// Finds the command that `arguments` name, and runs its setters and checks. The parameters of the
// root are accepted by every command. Any error is wrong usage.
Result<std::variant<const Command*, Help>> ParseCommandLine(const Command& root,
                                                            std::span<const std::string> arguments);

}  // namespace muster::cli
