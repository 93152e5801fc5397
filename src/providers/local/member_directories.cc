#include "providers/local/member_directories.h"

#include <algorithm>
#include <functional>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/file.h"

namespace muster::providers {
namespace {

namespace fs = std::filesystem;

// As much as can be read.
std::vector<fs::path> List(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  return paths;
}

}  // namespace

MemberDirectories::MemberDirectories(const fs::path& state_directory, const std::string& partition,
                                     std::string_view provider)
    : present_(state_directory / partition / provider),
      gone_(state_directory / partition / "gone") {}

fs::path MemberDirectories::Of(const std::string& member) const { return present_ / member; }

std::vector<std::string> MemberDirectories::Strays(const Wanted& wanted) const {
  std::set<std::string> names;
  for (const fs::path& path : List(present_)) {
    const std::string name = path.filename();
    if (name.substr(0, name.rfind('-')) == wanted.fleet) names.insert(name);
  }
  for (const Wanted::Member& member : wanted.members) names.erase(member.view.record.name);
  return {names.begin(), names.end()};
}

void MemberDirectories::MarkGone(const std::string& member) {
  std::error_code error;
  if (!fs::exists(Of(member), error)) return;
  std::ignore = MakeDirectories(gone_);
  fs::last_write_time(Of(member), fs::file_time_type::clock::now(), error);
  fs::rename(Of(member), gone_ / member, error);
  if (error) fs::remove_all(Of(member), error);
  has_grown_ = true;
}

bool MemberDirectories::IsGone(const std::string& member) const {
  std::error_code error;
  return fs::exists(gone_ / member, error);
}

void MemberDirectories::Prune() {
  if (!std::exchange(has_grown_, false)) return;
  std::error_code error;
  std::vector<std::pair<fs::file_time_type, fs::path>> newest_first;
  for (const fs::path& path : List(gone_)) {
    newest_first.emplace_back(fs::last_write_time(path, error), path);
  }
  std::ranges::sort(newest_first, std::greater());
  for (std::size_t i = kGoneKept; i < newest_first.size(); ++i) {
    fs::remove_all(newest_first[i].second, error);
  }
}

}  // namespace muster::providers
