#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// CSV with a line of headings, as people and spreadsheets save it.
namespace muster::simulate {

struct Sheet {
  std::string name;  // Of its file, for messages.
  std::string text;
};

struct Column {
  std::string_view heading;
  std::function<Result<>(std::string_view cell)> read;
};

// Hands each cell that is not empty to its column, and then calls `end_row` with the row's line.
// The sheet may have any of the columns, in any order. Errors gain the file, line and column.
Result<> ReadSheet(const Sheet& sheet, const std::vector<Column>& columns,
                   const std::function<Result<>(std::size_t line)>& end_row);

}  // namespace muster::simulate
