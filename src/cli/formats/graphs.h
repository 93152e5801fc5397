#pragma once

#include <cstddef>
#include <span>
#include <string>

// Pictures that fit in a line of text.
namespace muster::cli {

enum class Glyphs : bool { kAscii, kUnicode };

// `width` characters, of which that share is filled. Only 0 is empty, and only 1 is full.
std::string Bar(double share, std::size_t width, Glyphs glyphs);

// The last `width` values, against the greatest of them and set to the right. Only 0 is lowest.
std::string Sparkline(std::span<const double> values, std::size_t width, Glyphs glyphs);

}  // namespace muster::cli
