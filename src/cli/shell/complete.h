#pragma once

#include <span>
#include <string>

#include "cli/context.h"

namespace muster::cli {

// The answer of `muster __complete WORDS...`, whose last word is the one being typed. Its first
// line says what goes there: "files", "directories", "command" (one of its own, after --) or
// "words". Each of the words follows on a line, whole, with a tab before any description.
//
// Flags such as --server among the words are applied to `context`, which the root's setters fill.
std::string Complete(const Context& context, std::span<const std::string> words);

}  // namespace muster::cli
