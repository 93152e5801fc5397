#include "config/report.h"

#include <algorithm>

#include <absl/strings/escaping.h>

#include "config/bounds.h"

namespace muster::config {

void Findings::Add(Finding finding) {
  if (++count_ <= kMaxFindings) kept_.push_back(std::move(finding));
}

std::vector<Finding> Findings::InOrderOfLine() && {
  std::ranges::stable_sort(kept_, {}, &Finding::line);
  if (count_ > kMaxFindings) {
    kept_.push_back({.line = kept_.back().line,
                     .message = fmt::format("{} more are not shown; mend these and check again",
                                            count_ - kMaxFindings)});
  }
  return std::move(kept_);
}

Report Report::About(std::string queue) const {
  Report report(*errors_, *warnings_);
  report.queue_ = std::move(queue);
  return report;
}

Report Report::Lenient() const { return Report(*warnings_, *warnings_).About(queue_); }

void Report::File(Findings& findings, int line, std::string message) const {
  findings.Add({.line = line, .queue = queue_, .message = std::move(message)});
}

std::string Printable(std::string_view text) {
  constexpr std::size_t kLongest = 80;
  return absl::CHexEscape(std::string(text.substr(0, kLongest))) +
         (text.size() > kLongest ? "..." : "");
}

std::string Quoted(std::string_view text) { return fmt::format("\"{}\"", Printable(text)); }

}  // namespace muster::config
