#include "cli/formats/graphs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

namespace muster::cli {
namespace {

using Levels = std::array<std::string_view, 8>;

constexpr Levels kAsciiLevels = {"_", ".", ",", "-", "=", "+", "*", "#"};
constexpr Levels kUnicodeLevels = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

std::size_t StepsOf(double share, std::size_t steps) {
  return static_cast<std::size_t>(
      std::ceil(std::clamp(share, 0., 1.) * static_cast<double>(steps)));
}

}  // namespace

std::string Bar(double share, std::size_t width, Glyphs glyphs) {
  const bool is_unicode = glyphs == Glyphs::kUnicode;
  const std::size_t filled = share >= 1 ? width : std::min(StepsOf(share, width), width - 1);
  std::string bar;
  for (std::size_t i = 0; i < filled; ++i) bar += is_unicode ? "■" : "#";
  for (std::size_t i = filled; i < width; ++i) bar += is_unicode ? "·" : ".";
  return bar;
}

std::string Sparkline(std::span<const double> values, std::size_t width, Glyphs glyphs) {
  const Levels& levels = glyphs == Glyphs::kUnicode ? kUnicodeLevels : kAsciiLevels;
  values = values.last(std::min(values.size(), width));
  std::string line(width - values.size(), ' ');
  const double greatest = values.empty() ? 0 : std::ranges::max(values);
  for (const double value : values) {
    line += levels[greatest > 0 ? StepsOf(value / greatest, levels.size() - 1) : 0];
  }
  return line;
}

}  // namespace muster::cli
