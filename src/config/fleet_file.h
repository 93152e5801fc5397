#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/queue_file.h"
#include "core/fleets/commands.h"

// A fleet file. docs/fleets.md describes it.
namespace muster::config {

struct FleetFile {
  core::FleetSpec spec;  // Meaningless if there are errors.
  std::optional<std::string> partition;
  std::vector<Finding> errors;  // Both in order of line.
  std::vector<Finding> warnings;
};

// Relative paths are taken from `directory`, and are errors if that is not absolute. No file is
// looked at, since they are on the server's machine.
FleetFile ParseFleetFile(std::string_view text, const std::filesystem::path& directory);

}  // namespace muster::config
