#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace muster::cli {

// Begins each line of one stream with the number of its task, however the lines are cut up.
class LineLabels {
 public:
  std::string Add(std::uint64_t task, std::string_view data);
  // A newline, if the last line has none.
  std::string EndLine();

 private:
  bool in_line_ = false;
};

}  // namespace muster::cli
