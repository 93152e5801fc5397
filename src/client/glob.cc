#include "client/glob.h"

#include <fnmatch.h>

#include <algorithm>
#include <clocale>
#include <ranges>

#include "base/limits.h"
#include "client/text.h"

namespace muster {
namespace {

std::vector<std::string> PartsOf(std::string_view path) {
  std::vector<std::string> parts;
  for (const auto range : std::views::split(path, '/')) {
    const std::string_view part(range.begin(), range.end());
    if (!part.empty() && part != ".") parts.emplace_back(part);
  }
  return parts;
}

bool Matches(const std::string& pattern, const std::string& name) {
  // So that ? is one character, whatever the locale. Where there is none, it is one byte.
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t former = ::uselocale(IsUtf8(pattern) && IsUtf8(name) ? utf8 : nullptr);
  const bool matches = ::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
  ::uselocale(former);
  return matches;
}

}  // namespace

Result<> CheckGlob(std::string_view glob) {
  if (glob.empty() || glob.size() > kMaxPathBytes || glob.contains('\0'))
    return Fail(Code::kInvalid, "a glob has 1 to {} bytes, and no NUL", kMaxPathBytes);
  if (glob.starts_with('/') || std::ranges::count(PartsOf(glob), "..") > 0) {
    return Fail(Code::kInvalid,
                "the glob '{}' leads out of the task's directory; make it relative, with no ..",
                Printable(glob));
  }
  return {};
}

Globs::Globs(std::span<const std::string> globs) {
  for (const std::string& glob : globs) {
    const std::size_t first = parts_.size();
    std::ranges::move(PartsOf(glob), std::back_inserter(parts_));
    parts_.emplace_back();
    Reach(first, start_);
  }
}

// States are built in order, so a part that is not beyond the last is there already.
void Globs::Reach(std::size_t part, State& state) const {
  if (!state.empty() && part <= state.back()) return;
  state.push_back(part);
  while (parts_[part] == "**") state.push_back(++part);
}

Globs::State Globs::After(const State& state, const std::string& name) const {
  State next;
  for (const std::size_t part : state) {
    if (parts_[part] == "**") {
      if (!name.starts_with('.')) Reach(part, next);
    } else if (!parts_[part].empty() && Matches(parts_[part], name)) {
      Reach(part + 1, next);
    }
  }
  return next;
}

bool Globs::IsMatch(const State& state) const {
  return std::ranges::any_of(state, [&](std::size_t part) { return parts_[part].empty(); });
}

bool Globs::Cover(std::string_view path) const {
  State state = start_;
  for (const std::string& name : PartsOf(path)) {
    if (IsMatch(state)) break;
    state = After(state, name);
  }
  return IsMatch(state);
}

}  // namespace muster
