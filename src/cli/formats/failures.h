#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/jobs.pb.h"

namespace muster::cli {

struct FailureGroup {
  std::string cause;
  std::uint32_t count = 0;
  v1::Task sample;          // The first of them.
  std::string stderr_tail;  // The sample's, if someone has fetched it.
};

// Counts failed tasks by cause, in memory that does not grow with their number.
class Failures {
 public:
  void Add(const v1::Task& task);
  // The commonest first; in a gang, the one that broke it.
  [[nodiscard]] std::vector<FailureGroup> Groups() const;

 private:
  std::map<std::string, FailureGroup> groups_;
};

// "212 tasks: out of memory", then the sample and the last lines of its stderr, indented.
std::string GroupText(const FailureGroup& group);
Json GroupJson(const FailureGroup& group);
Row GroupCsvHeadings();
Row GroupCsvRow(const FailureGroup& group);

}  // namespace muster::cli
