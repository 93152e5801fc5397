#include "cli/formats/line_reader.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/units.h"

namespace muster::cli {
namespace {

constexpr std::size_t kReadBytes = 64 * kKiB;
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

}  // namespace

LineReader::LineReader(Fd file, Options options)
    : file_(std::move(file)),
      options_(std::move(options)),
      first_offset_(::lseek(file_.get(), 0, SEEK_CUR)) {}

Result<std::optional<std::string>> LineReader::Next() {
  while (true) {
    MUSTER_ASSIGN(std::optional<std::string> line, TakeLine());
    if (!line && !at_.delivered_any) {
      return Fail(Code::kInvalid, "{} is empty or blank, so there are no tasks", options_.name);
    }
    if (!line) return line;
    if (!options_.nul_separated) {
      MUSTER_TRY(CheckText(*line));
      // Files that were joined end to end have a mark at each seam.
      if (line->starts_with(kUtf8Mark)) line->erase(0, kUtf8Mark.size());
    }
    if (line->size() > options_.max_bytes) {
      return Fail(Code::kInvalid, "{}: line {} is longer than the limit of {}", options_.name,
                  at_.line, FormatBytes(static_cast<std::int64_t>(options_.max_bytes)));
    }
    const std::size_t last = line->find_last_not_of(options_.nul_separated ? "" : " \t");
    if (last == std::string::npos) continue;
    if (last + 1 < line->size() && !at_.first_padded) at_.first_padded = at_.line;
    at_.delivered_any = true;
    return line;
  }
}

bool LineReader::Rewind() {
  if (first_offset_ < 0 || ::lseek(file_.get(), first_offset_, SEEK_SET) < 0) return false;
  at_ = {};
  return true;
}

Result<> LineReader::ReadMore() {
  at_.buffer.erase(0, std::exchange(at_.taken, 0));
  const std::size_t held = at_.buffer.size();
  at_.buffer.resize(held + kReadBytes);
  const ssize_t count = TEMP_FAILURE_RETRY(::read(file_.get(), &at_.buffer[held], kReadBytes));
  if (count < 0) return FailErrno("read " + options_.name);
  at_.buffer.resize(held + count);
  at_.at_end = count == 0;
  return {};
}

Result<std::optional<std::string>> LineReader::TakeLine() {
  const auto ends_line = [this](char c) {
    return options_.nul_separated ? c == '\0' : c == '\n' || c == '\r';
  };
  while (true) {
    const std::string_view rest = std::string_view(at_.buffer).substr(at_.taken);
    if (!rest.empty() && std::exchange(at_.after_cr, false) && rest.front() == '\n') {
      ++at_.taken;
      continue;
    }
    const std::size_t length = std::ranges::find_if(rest, ends_line) - rest.begin();
    const bool ended = length < rest.size();
    // A line that is already too long is returned unfinished, to be refused.
    if (ended || at_.at_end || length > options_.max_bytes + kUtf8Mark.size()) {
      if (rest.empty()) return std::nullopt;
      ++at_.line;
      at_.after_cr = ended && rest[length] == '\r';
      at_.taken += ended ? length + 1 : length;
      return std::string(rest.substr(0, length));
    }
    MUSTER_TRY(ReadMore());
  }
}

Result<> LineReader::CheckText(const std::string& line) const {
  if (at_.line == 1 && (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff"))) {
    return Fail(Code::kInvalid,
                "{} is UTF-16: save it as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8",
                options_.name);
  }
  if (!line.contains('\0')) return {};
  return Fail(Code::kInvalid,
              "{}: line {} has a NUL byte. Add -0 if NULs separate the items; otherwise the file "
              "is UTF-16 or is not text",
              options_.name, at_.line);
}

}  // namespace muster::cli
