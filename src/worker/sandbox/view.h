#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/result.h"

namespace muster::worker {

// Whether `path` is `directory` or below it. Both are absolute and normal.
bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& directory);
// Absolute, with no "." or ".." and no slash at its end.
std::filesystem::path Normal(const std::filesystem::path& path);
// Those that bubblewrap makes unasked are closed to every account but the worker's.
void AddParentsOf(const std::filesystem::path& path, std::vector<std::string>& options);

// The part of the host's files that a sandbox can read, each at its usual path.
class View {
 public:
  // The system's directories and `mounts`, less `hidden`.
  static Result<View> Create(const std::vector<std::filesystem::path>& mounts,
                             const std::vector<std::filesystem::path>& hidden);

  [[nodiscard]] bool Shows(const std::filesystem::path& path) const;
  // Appends the options that make bubblewrap build it.
  void Describe(std::vector<std::string>& options) const;

 private:
  struct Link {
    std::filesystem::path path;
    std::filesystem::path target;
  };

  // These hold no symbolic link, so a hidden file has one path in a sandbox: its real one.
  std::vector<std::filesystem::path> mounts_;
  std::vector<Link> links_;  // For the mounts that were named through one.
  std::vector<std::filesystem::path> hidden_;
};

}  // namespace muster::worker
