#pragma once

#include <string>
#include <string_view>

#include "cli/command.h"

// What to say of a word that is not understood, with what was probably meant.
namespace muster::cli {

// For a word that `command` has no place for.
std::string ExplainStray(const Command& root, const Command& command, const std::string& word);

// "; did you mean 'failed'?", if the parameter has fixed choices and one is near. Otherwise empty.
std::string GuessChoice(const Command::Parameter& parameter, std::string_view typed);

// "check, apply, tree or move"
std::string ListCommands(const Command& group);

}  // namespace muster::cli
