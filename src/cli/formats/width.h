#pragma once

#include <cstddef>
#include <string_view>

// How many columns of a terminal printable UTF-8 takes: two for most of Chinese, none for an
// accent.
namespace muster::cli {

std::size_t Width(std::string_view text);
// The longest beginning that takes no more than `width`.
std::string_view FirstColumns(std::string_view text, std::size_t width);

}  // namespace muster::cli
