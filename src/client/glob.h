#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// Globs of paths. In each part *, ? and [..] are the shell's, so they do not match a leading dot,
// and a part that is ** stands for any number of directories whose names have none.
namespace muster {

constexpr std::size_t kMaxGlobs = 256;  // Of one job.

// kInvalid unless it stays within the directory that it is relative to.
Result<> CheckGlob(std::string_view glob);

// Matches checked globs all at once, a name at a time, so that no directory is searched twice.
class Globs {
 public:
  // The parts that could match the next name. If it is empty, nothing further down matches.
  using State = std::vector<std::size_t>;

  explicit Globs(std::span<const std::string> globs);

  [[nodiscard]] const State& start() const { return start_; }
  [[nodiscard]] State After(const State& state, const std::string& name) const;
  [[nodiscard]] bool IsMatch(const State& state) const;
  // Whether one matches this path, or a directory that it is in.
  [[nodiscard]] bool Cover(std::string_view path) const;

 private:
  void Reach(std::size_t part, State& state) const;

  std::vector<std::string> parts_;  // Of each glob in turn, with "" for its end.
  State start_;
};

}  // namespace muster
