#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace muster::cli {

using Row = std::vector<std::string>;

// Aligned columns for people, rendered a page at a time so that any length takes flat memory.
class Table {
 public:
  static constexpr std::size_t kUsualCellWidth = 100;
  static constexpr std::size_t kWholeCells = std::size_t{1} << 20;

  explicit Table(const Row& headings, std::size_t max_cell_width = kUsualCellWidth)
      : max_cell_width_(max_cell_width) {
    Add(headings);
  }

  void Add(const Row& row);
  // The rows added since the last call, after the headings the first time. Columns only widen.
  std::string Take();

 private:
  std::size_t max_cell_width_;
  std::vector<Row> rows_;
  std::vector<std::size_t> widths_;
};

// Printable, and cut with "..." to at most `width` characters.
std::string Abridge(std::string_view bytes, std::size_t width);

// One record of RFC 4180, ended by a newline. A cell that a spreadsheet would run as a formula
// gets a leading apostrophe.
std::string CsvLine(const Row& row);

}  // namespace muster::cli
