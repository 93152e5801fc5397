#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"
#include "base/limits.h"
#include "muster/client.h"

namespace muster::cli {

// The lines of a file or pipe, as bytes, in flat memory. Any of LF, CRLF and CR ends a line. A
// UTF-8 byte-order mark and blank lines are dropped. No lines at all is an error.
class LineReader final : public Inputs {
 public:
  struct Options {
    std::string name;            // For messages.
    bool nul_separated = false;  // Only NUL separates, and only empty items are dropped.
    std::size_t max_bytes = kMaxLineBytes;
  };

  LineReader(Fd file, Options options);

  Result<std::optional<std::string>> Next() override;
  bool Rewind() override;

  // The first line so far that ends in a space or tab, which may or may not have been meant.
  [[nodiscard]] std::optional<std::uint64_t> first_padded_line() const { return at_.first_padded; }

 private:
  struct Position {
    std::string buffer;
    std::size_t taken = 0;  // Bytes of the buffer.
    std::uint64_t line = 0;
    std::optional<std::uint64_t> first_padded;
    bool after_cr = false;
    bool at_end = false;
    bool delivered_any = false;
  };

  Result<> ReadMore();
  // The next line, blank or not.
  Result<std::optional<std::string>> TakeLine();
  [[nodiscard]] Result<> CheckText(const std::string& line) const;

  Fd file_;
  Options options_;
  std::int64_t first_offset_;  // Negative for a pipe.
  Position at_;
};

}  // namespace muster::cli
