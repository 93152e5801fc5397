#include "cli/formats/rank_lines.h"

#include <utility>

#include <fmt/core.h>

#include "base/limits.h"

namespace muster::cli {
namespace {

// A line that grows past this is broken, so that memory stays bounded.
constexpr std::size_t kMaxHeldBytes = 64 * kKiB;

}  // namespace

std::string RankLines::EndLine(std::uint64_t rank, Unended& line) {
  return fmt::format("rank {}: {}\n", rank, std::exchange(line.text, ""));
}

std::string RankLines::Add(std::uint64_t rank, std::uint32_t attempt, std::string_view data) {
  Unended& line = by_rank_[rank];
  std::string text;
  if (std::exchange(line.attempt, attempt) != attempt && !line.text.empty())
    text = EndLine(rank, line);
  for (std::size_t end = data.find('\n'); end != std::string_view::npos; end = data.find('\n')) {
    line.text += data.substr(0, end);
    text += EndLine(rank, line);
    data.remove_prefix(end + 1);
  }
  line.text += data;
  if (line.text.size() > kMaxHeldBytes) text += EndLine(rank, line);
  return text;
}

std::string RankLines::Finish() {
  std::string text;
  for (auto& [rank, line] : by_rank_) {
    if (!line.text.empty()) text += EndLine(rank, line);
  }
  return text;
}

}  // namespace muster::cli
