#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "config/queue_file.h"

namespace muster::config {

// Findings of one kind. Beyond kMaxFindings they are only counted.
class Findings {
 public:
  void Add(Finding finding);
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::vector<Finding> InOrderOfLine() &&;

 private:
  std::vector<Finding> kept_;
  std::size_t count_ = 0;
};

// A handle through which findings are filed, about one queue or about none.
class Report {
 public:
  Report(Findings& errors, Findings& warnings) : errors_(&errors), warnings_(&warnings) {}

  [[nodiscard]] Report About(std::string queue) const;
  // The same, but with its errors filed as warnings.
  [[nodiscard]] Report Lenient() const;

  template <typename... Args>
  void Error(int line, fmt::format_string<Args...> format, Args&&... args) const {
    File(*errors_, line, fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void Warn(int line, fmt::format_string<Args...> format, Args&&... args) const {
    File(*warnings_, line, fmt::format(format, std::forward<Args>(args)...));
  }

  // If this rose while something was read, checks that need it are skipped: one mistake, one error.
  [[nodiscard]] std::size_t errors() const { return errors_->count(); }

 private:
  void File(Findings& findings, int line, std::string message) const;

  Findings* errors_;
  Findings* warnings_;
  std::string queue_;
};

// Text from the file, made short and safe for a terminal.
std::string Printable(std::string_view text);
std::string Quoted(std::string_view text);

}  // namespace muster::config
