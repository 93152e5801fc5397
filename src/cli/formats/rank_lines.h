#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace muster::cli {

// Merges one stream of each member of a gang. Only whole lines come out, each begun by its rank, so
// that no member's line runs into another's.
class RankLines {
 public:
  std::string Add(std::uint64_t rank, std::uint32_t attempt, std::string_view data);
  // The lines that were never ended.
  std::string Finish();

 private:
  struct Unended {
    std::uint32_t attempt = 0;
    std::string text;
  };

  static std::string EndLine(std::uint64_t rank, Unended& line);

  std::map<std::uint64_t, Unended> by_rank_;
};

}  // namespace muster::cli
