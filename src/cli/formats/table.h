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

  explicit Table(const Row& headings, std::size_t max_cell_width = kUsualCellWidth);

  void Add(const Row& row);
  // The rows added since the last call, after the headings the first time. Columns only widen.
  // States are in colour if stdout shows any.
  std::string Take();
  std::string Take(bool in_colour);
  // Drops the last columns of the rows added so far, or cuts the only one, until they are no wider.
  void FitTo(std::size_t width);

 private:
  std::size_t max_cell_width_;
  std::size_t state_column_;  // Past the last, if it has none.
  std::vector<Row> rows_;
  std::vector<std::size_t> widths_;
};

// Printable, and cut with "..." to at most `width` columns.
std::string Abridge(std::string_view bytes, std::size_t width);

// One record of RFC 4180, ended by a newline. A cell that a spreadsheet would run as a formula
// gets a leading apostrophe.
std::string CsvLine(const Row& row);

}  // namespace muster::cli
