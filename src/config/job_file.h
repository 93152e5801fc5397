#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/queue_file.h"

// A job file: the flags of `muster submit` as YAML. docs/jobs.md describes it. Only its form is
// checked here; each value is left as text, for the flag of that name to parse.
namespace muster::config {

struct JobKey {
  std::string name;
  bool is_switch = false;
  bool is_repeatable = false;  // So it takes a list, or a mapping that stands for K=V items.
  bool is_for_members = false;
};

struct JobFile {
  struct Setting {
    std::string key;
    std::string text;
    bool is_on = true;  // A switch can be turned off.
    int line = 1;
  };
  struct Section {
    std::vector<Setting> settings;
    std::vector<std::string> command;
    int line = 1;
  };
  struct Members : Section {
    std::uint32_t count = 1;
  };

  Section job;
  std::vector<Members> members;
  std::vector<Finding> errors;  // Both in order of line.
  std::vector<Finding> warnings;
};

JobFile ParseJobFile(std::string_view text, const std::vector<JobKey>& keys);

}  // namespace muster::config
