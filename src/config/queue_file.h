#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/queues/tree_config.h"

// YuniKorn's queues.yaml, bare or in a ConfigMap. docs/queue-file.md describes it.
namespace muster::config {

struct Finding {
  int line = 1;
  std::string queue;    // Its path, if the finding is about one.
  std::string message;  // The cause, and the cure.
};

struct QueueFile {
  struct Partition {
    std::string name;
    core::TreeConfig tree;
  };
  std::vector<Partition> partitions;  // Empty if there are errors.
  std::vector<Finding> errors;        // Both in order of line.
  std::vector<Finding> warnings;
};

QueueFile ParseQueueFile(std::string_view text);

// "queues.yaml:12: root.a: the message"
std::string Describe(std::string_view file_name, const Finding& finding);

// The properties that are not at their defaults, spelled as in a file.
std::map<std::string, std::string> PropertiesOf(const core::QueueSettings& settings);

// As YuniKorn has them, which is what lets a file name any token's user and groups.
bool IsUserName(std::string_view name);
bool IsGroupName(std::string_view name);

}  // namespace muster::config
