#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "muster/endpoint.h"

namespace muster::cli {

struct Offer {
  std::string word;
  std::string description;
};

// A value that is being typed.
struct Blank {
  std::string_view label;  // What the help calls it, such as "WORKER".
  std::string_view typed;
  std::string_view first_argument;  // For a VERSION, this is its deployment.
};

// The names that a server has for it. None if the label is of another kind, or if no server answers
// at once: someone is waiting at a prompt.
std::vector<Offer> LiveNames(const Endpoint& endpoint, const Blank& blank);

}  // namespace muster::cli
