#pragma once

#include <string>
#include <utility>

#include "base/result.h"
#include "cli/console.h"
#include "cli/context.h"
#include "cli/formats/table.h"

namespace muster::cli {

// Prints a list page by page: as a table, or with --json as one object a line.
class Listing {
 public:
  Listing(const Context& context, const Row& headings,
          std::size_t max_cell_width = Table::kUsualCellWidth)
      : json_(context.json), table_(headings, max_cell_width) {}

  template <typename Items, typename ToJson, typename ToRow>
  Result<> PrintPage(const Items& items, const ToJson& to_json, const ToRow& to_row) {
    // The headings wait for the first rows, which set the widths.
    if (items.empty()) return {};
    std::string lines;
    for (const auto& item : items) {
      if (json_) {
        lines += to_json(item).Line();
      } else {
        table_.Add(to_row(item));
      }
    }
    printed_any_ = true;
    return Print(json_ ? lines : table_.Take());
  }

  // Returns the exit code.
  [[nodiscard]] int Finish(std::string_view remark_if_empty) const {
    if (!printed_any_ && !json_) RemarkText(remark_if_empty);
    return kExitDone;
  }

 private:
  bool json_;
  Table table_;
  bool printed_any_ = false;
};

}  // namespace muster::cli
