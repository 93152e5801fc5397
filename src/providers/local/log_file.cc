#include "providers/local/log_file.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <tuple>
#include <utility>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

namespace muster::providers {
namespace {

constexpr std::size_t kTailBytes = 16 * kKiB;
constexpr std::size_t kMaxShownBytes = 300;

Result<std::string> ReadTail(const std::filesystem::path& path) {
  MUSTER_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  MUSTER_ASSIGN(const std::uint64_t size, FileSize(file));
  return ReadAt(file, size - std::min<std::uint64_t>(size, kTailBytes), kTailBytes);
}

}  // namespace

LogFile::LogFile(std::filesystem::path path) : path_(std::move(path)) { Open(); }

void LogFile::Open() {
  file_ = OpenFile(path_, O_WRONLY | O_CREAT | O_TRUNC).value_or(Fd());
  size_ = 0;
}

void LogFile::Append(std::string_view text) {
  if (size_ + text.size() > kMaxBytes) {
    std::ignore = std::rename(path_.c_str(), (path_.string() + ".1").c_str());
    Open();
  }
  if (WriteAt(file_, size_, text)) size_ += text.size();
}

std::string LastLine(const std::filesystem::path& log, const std::string& secret) {
  std::string text = ReadTail(log).value_or("");
  absl::StrReplaceAll({{secret, "***"}}, &text);
  absl::StripTrailingAsciiWhitespace(&text);
  std::string line = text.substr(text.find_last_of("\r\n") + 1, kMaxShownBytes);
  for (char& c : line) {
    if (!absl::ascii_isprint(c)) c = absl::ascii_isspace(c) ? ' ' : '?';
  }
  return line;
}

}  // namespace muster::providers
