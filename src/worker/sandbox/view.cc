#include "worker/sandbox/view.h"

#include <algorithm>
#include <array>

namespace muster::worker {
namespace {

namespace fs = std::filesystem;

constexpr std::array kSystem = {"/usr",   "/bin",    "/sbin", "/lib", "/lib32",
                                "/lib64", "/libx32", "/etc",  "/opt", "/sys"};
constexpr std::array kPrivate = {"/tmp", "/dev", "/proc", "/muster"};

bool IsWithinAny(const fs::path& path, const std::vector<fs::path>& directories) {
  return std::ranges::any_of(directories, [&](const fs::path& one) { return IsWithin(path, one); });
}

// In order, and without any that lies within another.
std::vector<fs::path> Outermost(std::vector<fs::path> paths) {
  std::ranges::sort(paths);
  std::vector<fs::path> outermost;
  for (fs::path& path : paths) {
    if (!IsWithinAny(path, outermost)) outermost.push_back(std::move(path));
  }
  return outermost;
}

Result<fs::path> RealPathOfMount(const fs::path& mount, const std::vector<fs::path>& hidden) {
  std::error_code error;
  fs::path real = fs::canonical(mount, error);
  if (error) {
    return Fail(Code::kNotFound, "--sandbox-mount {}: {}; name a directory or file that exists",
                mount.string(), error.message());
  }
  for (const char* own : kPrivate) {
    if (!IsWithin(own, real)) continue;
    return Fail(Code::kInvalid,
                "--sandbox-mount {}: each sandbox has its own {}; name what tasks need below it",
                mount.string(), own);
  }
  for (const fs::path& secret : hidden) {
    if (!IsWithin(real, secret) && !IsWithin(real, "/proc")) continue;
    return Fail(
        Code::kInvalid,
        "cannot show {} in sandboxes, which must not see {}; keep what tasks need elsewhere",
        mount.string(), IsWithin(real, secret) ? secret.string() : "the machine's /proc");
  }
  return real;
}

}  // namespace

bool IsWithin(const fs::path& path, const fs::path& directory) {
  return std::ranges::mismatch(directory, path).in1 == directory.end();
}

fs::path Normal(const fs::path& path) {
  const fs::path normal = ("/" / path).lexically_normal();
  return "/" / (normal.has_filename() ? normal : normal.parent_path()).relative_path();
}

void AddParentsOf(const fs::path& path, std::vector<std::string>& options) {
  if (path.parent_path() != "/") options.insert(options.end(), {"--dir", path.parent_path()});
}

Result<View> View::Create(const std::vector<fs::path>& mounts,
                          const std::vector<fs::path>& hidden) {
  View view;
  std::error_code error;
  for (const fs::path& path : hidden) {
    if (path.empty()) continue;
    const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
    // What the worker cannot reach, no sandbox of its can.
    if (!error) view.hidden_.push_back(Normal(real));
  }
  view.hidden_ = Outermost(std::move(view.hidden_));

  std::vector<fs::path> names;
  for (const char* path : kSystem) {
    if (fs::exists(path, error)) names.emplace_back(path);
  }
  for (const fs::path& path : mounts) names.push_back(fs::absolute(path, error));
  std::vector<Link> links;
  for (const fs::path& name : names) {
    MUSTER_ASSIGN(const fs::path real, RealPathOfMount(name, view.hidden_));
    view.mounts_.push_back(real);
    links.push_back({.path = Normal(name), .target = real});
  }
  view.mounts_ = Outermost(std::move(view.mounts_));
  std::ranges::sort(links, {}, &Link::path);
  for (Link& link : links) {
    if (!view.Shows(link.path)) view.links_.push_back(std::move(link));
  }
  return view;
}

bool View::Shows(const fs::path& path) const {
  return IsWithinAny(path, mounts_) ||
         std::ranges::any_of(links_, [&](const Link& link) { return IsWithin(path, link.path); });
}

void View::Describe(std::vector<std::string>& options) const {
  for (const fs::path& mount : mounts_) {
    AddParentsOf(mount, options);
    options.insert(options.end(), {"--ro-bind", mount, mount});
  }
  for (const auto& [path, target] : links_) {
    AddParentsOf(path, options);
    options.insert(options.end(), {"--symlink", target, path});
  }
  for (const fs::path& path : hidden_) {
    if (!IsWithinAny(path, mounts_)) continue;
    // Asked each time, since it may have been made after the worker started.
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (fs::is_directory(status)) {
      options.insert(options.end(), {"--tmpfs", path, "--remount-ro", path});
    } else if (fs::exists(status)) {
      options.insert(options.end(), {"--ro-bind", "/dev/null", path});
    }
  }
}

}  // namespace muster::worker
