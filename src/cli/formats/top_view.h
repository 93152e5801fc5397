#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cli/formats/graphs.h"
#include "cli/formats/pool_snapshot.h"

namespace muster::cli {

// What a frame is drawn on.
struct Canvas {
  std::size_t columns = 0;
  std::size_t rows = 0;
  Glyphs glyphs = Glyphs::kAscii;
  bool in_colour = false;
};

// The lines of `muster top`, which are no more and no wider than the canvas. An `alert` takes the
// place of the title.
std::vector<std::string> TopFrame(const PoolSnapshot& pool, const Canvas& canvas,
                                  const std::string& alert = "");

}  // namespace muster::cli
