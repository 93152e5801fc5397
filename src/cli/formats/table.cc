#include "cli/formats/table.h"

#include <unistd.h>

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "cli/formats/colour.h"
#include "cli/formats/width.h"
#include "client/text.h"

namespace muster::cli {
namespace {

constexpr std::size_t kGap = 2;

bool HeadsStates(const std::string& heading) { return heading == "STATE" || heading == "STATUS"; }

std::string CsvCell(std::string cell) {
  if (cell.find_first_of("=+-@\t\r") == 0 && !ToNumber<double>(cell)) cell.insert(0, "'");
  if (cell.find_first_of(",\"\r\n") == std::string::npos) return cell;
  return '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

}  // namespace

Table::Table(const Row& headings, std::size_t max_cell_width)
    : max_cell_width_(max_cell_width),
      state_column_(std::ranges::find_if(headings, HeadsStates) - headings.begin()) {
  Add(headings);
}

void Table::Add(const Row& row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  Row& cells = rows_.emplace_back();
  for (std::size_t column = 0; column < row.size(); ++column) {
    cells.push_back(row[column].empty() ? "-" : Abridge(row[column], max_cell_width_));
    widths_[column] = std::max(widths_[column], Width(cells.back()));
  }
}

void Table::FitTo(std::size_t width) {
  std::size_t columns = 1;
  for (std::size_t used = widths_.front(); columns < widths_.size(); ++columns) {
    used += kGap + widths_[columns];
    if (used > width) break;
  }
  for (Row& row : rows_) {
    row.resize(std::min(row.size(), columns));
    row.front() = Abridge(row.front(), width);
  }
}

std::string Table::Take() { return Take(ShowsColour(STDOUT_FILENO)); }

std::string Table::Take(bool in_colour) {
  std::string text;
  for (const Row& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const bool is_painted = in_colour && column == state_column_;
      text += is_painted ? Paint(row[column], ColourOfState(row[column])) : row[column];
      if (column + 1 < row.size()) text.append(widths_[column] - Width(row[column]) + kGap, ' ');
    }
    text += '\n';
  }
  rows_.clear();
  return text;
}

std::string Abridge(std::string_view bytes, std::size_t width) {
  constexpr std::string_view kEllipsis = "...";
  constexpr std::size_t kMaxBytesPerCharacter = 4;
  const std::string_view head = bytes.substr(0, (width + 1) * kMaxBytesPerCharacter);
  std::string text = Printable(head);
  if (head.size() == bytes.size() && Width(text) <= width) return text;
  const std::string_view ellipsis = kEllipsis.substr(0, width);
  text.resize(FirstColumns(text, width - ellipsis.size()).size());
  return text.append(ellipsis);
}

std::string CsvLine(const Row& row) {
  std::string line;
  for (const std::string& cell : row) {
    if (&cell != &row.front()) line += ',';
    line += CsvCell(cell);
  }
  return line + '\n';
}

}  // namespace muster::cli
