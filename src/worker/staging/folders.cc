#include "worker/staging/folders.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "base/random.h"
#include "client/text.h"

namespace muster::staging {
namespace {

// Each level holds a descriptor, so what lies deeper is first moved up beside the whole.
constexpr int kDeepest = 32;

class Remover {
 public:
  Remover(const Fd& top, const std::function<void()>& on_step) : top_(top), on_step_(on_step) {}

  Result<> RemoveAll(const std::string& name) {
    Result<> result;
    for (names_.push_back(name); !names_.empty();) {
      const std::string next = std::move(names_.back());
      names_.pop_back();
      if (Result<> removed = Remove(top_, next, 0); result) result = std::move(removed);
    }
    return result;
  }

 private:
  static std::unexpected<Error> Refusal(const std::string& name) {
    const int number = errno;
    const std::string action = "remove " + Printable(name);
    errno = number;
    return FailErrno(action);
  }

  Result<> Remove(const Fd& parent, const std::string& name, int depth) {
    if (on_step_) on_step_();
    if (::unlinkat(parent.get(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
    if (errno != EISDIR) return Refusal(name);
    if (::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) == 0) return {};
    // A mount point is EBUSY, even with something in it.
    if (errno != ENOTEMPTY && errno != EEXIST) return Refusal(name);

    Fd folder = OpenFolder(parent.get(), name);
    if (!folder && errno == EACCES &&
        ::fchmodat(parent.get(), name.c_str(), S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0) {
      folder = OpenFolder(parent.get(), name);
    }
    if (!folder) return Refusal(name);
    ::fchmod(folder.get(), S_IRWXU);
    if (depth == kDeepest) return MoveUp(parent, name);
    MUSTER_TRY(Empty(folder, depth));
    if (::unlinkat(parent.get(), name.c_str(), AT_REMOVEDIR) != 0) return Refusal(name);
    return {};
  }

  // One entry that will not go does not spare the others.
  Result<> Empty(const Fd& folder, int depth) {
    MUSTER_ASSIGN(const std::vector<std::string> names, ListFolder(folder));
    Result<> result;
    for (const std::string& name : names) {
      if (Result<> removed = Remove(folder, name, depth + 1); result) result = std::move(removed);
    }
    return result;
  }

  Result<> MoveUp(const Fd& parent, const std::string& name) {
    std::string moved = fmt::format("deep-{:016x}", RandomNumber());
    if (::renameat(parent.get(), name.c_str(), top_.get(), moved.c_str()) != 0)
      return Refusal(name);
    names_.push_back(std::move(moved));
    return {};
  }

  const Fd& top_;
  const std::function<void()>& on_step_;
  std::vector<std::string> names_;  // In `top_`.
};

}  // namespace

Fd OpenFolder(int parent, const std::string& name) {
  return Fd(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

Result<std::vector<std::string>> ListFolder(const Fd& folder) {
  constexpr std::size_t kBufferBytes = 32768;
  const auto buffer = std::make_unique_for_overwrite<char[]>(kBufferBytes);
  std::vector<std::string> names;
  while (const ssize_t size = ::getdents64(folder.get(), buffer.get(), kBufferBytes)) {
    if (size < 0) return FailErrno("list a directory");
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.get() + at);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  return names;
}

Result<> RemoveTree(const Fd& parent, const std::string& name,
                    const std::function<void()>& on_step) {
  return Remover(parent, on_step).RemoveAll(name);
}

}  // namespace muster::staging
