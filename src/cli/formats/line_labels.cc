#include "cli/formats/line_labels.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

namespace muster::cli {

std::string LineLabels::Add(std::uint64_t task, std::string_view data) {
  const std::string label = fmt::format("{}: ", task);
  std::string text;
  while (!data.empty()) {
    const std::string_view piece = data.substr(0, std::min(data.find('\n'), data.size()) + 1);
    if (!in_line_) text += label;
    text += piece;
    in_line_ = !piece.ends_with('\n');
    data.remove_prefix(piece.size());
  }
  return text;
}

std::string LineLabels::EndLine() { return std::exchange(in_line_, false) ? "\n" : ""; }

}  // namespace muster::cli
