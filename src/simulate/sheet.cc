#include "simulate/sheet.h"

#include <csv.h>

#include <algorithm>
#include <memory>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

namespace muster::simulate {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr std::size_t kLongestQuotedText = 40;

using Cells = std::vector<std::string>;
using OnRecord = std::function<Result<>(std::size_t line, const Cells& cells)>;

std::unexpected<Error> FailAt(const Sheet& sheet, std::size_t line, std::string_view message) {
  return Fail(Code::kInvalid, "{}:{}: {}", sheet.name, line, message);
}

// No heading has one of these in it, so the first line tells which of them separates cells.
char DelimiterOf(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \r\n"), text.size()));
  const std::size_t first = text.find_first_of(",;\t\r\n");
  return first != std::string_view::npos && (text[first] == ';' || text[first] == '\t')
             ? text[first]
             : ',';
}

// Up to and with the first LF, CRLF or CR.
std::string_view FirstLine(std::string_view text) {
  const std::size_t end = text.find_first_of("\r\n");
  if (end == std::string_view::npos) return text;
  return text.substr(0, end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

struct Record {
  Cells cells;
  bool is_whole = false;

  static void AddCell(void* data, std::size_t size, void* record) {
    const std::string_view cell(static_cast<const char*>(data), size);
    const absl::string_view trimmed = absl::StripAsciiWhitespace({cell.data(), cell.size()});
    static_cast<Record*>(record)->cells.emplace_back(trimmed);
  }
  static void End(int /*terminator*/, void* record) {
    static_cast<Record*>(record)->is_whole = true;
  }
};

// Skips blank records. libcsv is fed a line at a time, since it does not count them.
Result<> ForEachRecord(const Sheet& sheet, const OnRecord& on_record) {
  constexpr std::string_view kBadQuote =
      R"(a quote is out of place or never closed; write "a ""b"" c" for the cell a "b" c)";
  std::string_view rest = sheet.text;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> cleanup(&parser, csv_free);
  csv_set_delim(&parser, DelimiterOf(rest));

  Record record;
  for (std::size_t line = 1, first_line = 1; !rest.empty(); ++line) {
    const std::string_view text = FirstLine(rest);
    rest.remove_prefix(text.size());
    if (csv_parse(&parser, text.data(), text.size(), Record::AddCell, Record::End, &record) !=
            text.size() ||
        (rest.empty() && csv_fini(&parser, Record::AddCell, Record::End, &record) != 0)) {
      return FailAt(sheet, first_line, kBadQuote);
    }
    if (record.is_whole && !std::ranges::all_of(record.cells, &std::string::empty)) {
      MUSTER_TRY(on_record(first_line, record.cells));
    }
    if (std::exchange(record.is_whole, false)) record.cells.clear();
    // Otherwise a quoted cell goes on into the next line.
    if (record.cells.empty() && parser.entry_pos == 0) first_line = line + 1;
  }
  return {};
}

std::string Headings(const std::vector<Column>& columns) {
  return absl::StrJoin(columns, ", ",
                       [](std::string* text, const Column& column) { *text += column.heading; });
}

// The column of each cell, or null below an empty heading.
using Layout = std::vector<const Column*>;

Result<Layout> ReadHeadings(const Cells& cells, const std::vector<Column>& columns) {
  Layout layout;
  for (const std::string& cell : cells) {
    std::string heading = absl::AsciiStrToLower(cell);
    std::ranges::replace_if(heading, [](char c) { return c == '-' || c == ' '; }, '_');
    const auto column = std::ranges::find(columns, heading, &Column::heading);
    if (column == columns.end() && !heading.empty()) {
      return Fail(Code::kInvalid,
                  "column {}: '{}' is not a heading; the first line must name some of {}",
                  layout.size() + 1, cell.substr(0, kLongestQuotedText), Headings(columns));
    }
    if (!heading.empty() && std::ranges::count(layout, &*column) > 0) {
      return Fail(Code::kInvalid, "column {}: {} is there twice; remove one", layout.size() + 1,
                  heading);
    }
    layout.push_back(heading.empty() ? nullptr : &*column);
  }
  return layout;
}

Result<> ReadCells(const Cells& cells, const Layout& layout) {
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (i >= layout.size() || layout[i] == nullptr) {
      return Fail(Code::kInvalid,
                  "column {}: '{}' has no heading; add one, or quote a cell that holds a separator",
                  i + 1, cells[i].substr(0, kLongestQuotedText));
    }
    if (const Result<> read = layout[i]->read(cells[i]); !read) {
      return Fail(Code::kInvalid, "column {}: {}", layout[i]->heading, read.error().message);
    }
  }
  return {};
}

}  // namespace

Result<> ReadSheet(const Sheet& sheet, const std::vector<Column>& columns,
                   const std::function<Result<>(std::size_t line)>& end_row) {
  if (sheet.text.contains('\0')) {
    return Fail(Code::kInvalid,
                "{} has NUL bytes, as UTF-16 and workbooks do; save it as CSV UTF-8", sheet.name);
  }
  Layout layout;
  const auto read_record = [&](std::size_t line, const Cells& cells) -> Result<> {
    if (layout.empty()) {
      MUSTER_ASSIGN(layout, ReadHeadings(cells, columns));
      return {};
    }
    MUSTER_TRY(ReadCells(cells, layout));
    return end_row(line);
  };
  MUSTER_TRY(ForEachRecord(sheet, [&](std::size_t line, const Cells& cells) -> Result<> {
    const Result<> read = read_record(line, cells);
    return read ? read : FailAt(sheet, line, read.error().message);
  }));
  if (!layout.empty()) return {};
  return Fail(Code::kInvalid, "{} is empty; its first line must name some of {}", sheet.name,
              Headings(columns));
}

}  // namespace muster::simulate
