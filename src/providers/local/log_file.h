#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/limits.h"

namespace muster::providers {

// The latest output of a command. A full file takes the place of the one before it, NAME.1.
class LogFile {
 public:
  static constexpr std::uint64_t kMaxBytes = 512 * kKiB;

  explicit LogFile(std::filesystem::path path);

  // What cannot be written is dropped, since the command matters more than its log.
  void Append(std::string_view text);

 private:
  void Open();

  std::filesystem::path path_;
  Fd file_;
  std::uint64_t size_ = 0;
};

// The last line that is not blank, made fit to show to anyone: short, printable and without the
// secret. Empty if there is none.
std::string LastLine(const std::filesystem::path& log, const std::string& secret);

}  // namespace muster::providers
