#pragma once

#include <string>

#include "base/result.h"
#include "cli/formats/exit_codes.h"
#include "cli/formats/json.h"
#include "muster/endpoint.h"

namespace muster::cli {

struct Command;

// What the flags of every command say.
struct Context {
  Endpoint endpoint;
  bool json = false;
  const Command* root = nullptr;  // For the commands that describe the others.

  // Prints a command's answer, in whichever form was asked for, and returns kExitDone.
  [[nodiscard]] Result<int> Answer(const Json& object, const std::string& sentence) const;
  // Tells the user of an error, and returns the exit code: `usual`, unless the error has its own.
  // `details` are further fields for its JSON.
  [[nodiscard]] int Report(const Error& error, int usual,
                           std::initializer_list<Json::Field> details = {}) const;
};

}  // namespace muster::cli
