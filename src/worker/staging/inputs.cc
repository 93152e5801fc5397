#include "worker/staging/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>
#include <tuple>

#include "base/limits.h"
#include "client/text.h"
#include "worker/staging/contents.h"
#include "worker/staging/placer.h"

namespace muster::staging {
namespace {

constexpr mode_t kFolderMode = 0755;

// A process that the worker starts holds copies of its descriptors for an instant, and a program
// that is open for writing cannot be run. Whoever copied one of those copied this pipe too.
class SpawnFence {
 public:
  SpawnFence() {
    std::array<int, 2> ends = {-1, -1};
    std::ignore = ::pipe2(ends.data(), O_CLOEXEC);
    in_ = Fd(ends[0]);
    out_ = Fd(ends[1]);
  }

  void Wait() {
    out_ = Fd();
    char unused = 0;
    std::ignore = TEMP_FAILURE_RETRY(::read(in_.get(), &unused, 1));
  }

 private:
  Fd in_;
  Fd out_;
};

std::unexpected<Error> InTheWay(std::string_view path) {
  return Fail(
      Code::kInvalid,
      "the input '{}' is not a directory, but the working directory or an output lies there",
      Printable(path));
}

// Sorted, so each comes after its parent.
Result<std::set<std::string>> FoldersOf(const re::Command& command) {
  const std::string& cwd = command.working_directory();
  const std::string base = cwd.empty() || cwd == "." ? "" : cwd + '/';
  std::set<std::string> folders;
  const auto add_parents = [&](const std::string& output) -> Result<> {
    std::string path = base + output;
    if (path.size() > kMaxPathBytes)
      return Fail(Code::kInvalid, "an output's whole path is longer than {} bytes", kMaxPathBytes);
    for (std::size_t slash = path.rfind('/'); slash != std::string::npos; slash = path.rfind('/')) {
      path.resize(slash);
      if (!folders.insert(path).second) break;
    }
    return {};
  };
  MUSTER_TRY(add_parents(""));
  for (const auto* outputs :
       {&command.output_paths(), &command.output_files(), &command.output_directories()}) {
    for (const std::string& output : *outputs) {
      MUSTER_TRY(add_parents(output));
    }
    if (!command.output_paths().empty()) break;
  }
  return folders;
}

Result<> MakeFolder(const TaskDirectory& directory, const std::string& path, const Effort& effort) {
  MUSTER_TRY(effort.Step());
  if (::mkdirat(directory.fd().get(), path.c_str(), kFolderMode) == 0) return directory.Give(path);
  if (errno != EEXIST) return FailToMake(path);
  if (S_ISDIR(Seal::Of(directory.fd(), path).mode)) return {};
  return InTheWay(path);
}

// No two writable files share an inode, so each can have a time of its own.
Result<> SetTimes(const InputTree& tree, const TaskDirectory& directory, const Effort& effort) {
  for (std::size_t folder = 0; folder < tree.folders.size(); ++folder) {
    for (const re::FileNode& file : tree.folders[folder].listing->files()) {
      if (!file.node_properties().has_mtime()) continue;
      MUSTER_TRY(effort.Step());
      const google::protobuf::Timestamp& time = file.node_properties().mtime();
      const std::array<timespec, 2> times = {
          {{.tv_nsec = UTIME_OMIT},
           {.tv_sec = time.seconds(), .tv_nsec = std::clamp(time.nanos(), 0, 999'999'999)}}};
      const std::string path = tree.PathOf(folder, file.name());
      if (::utimensat(directory.fd().get(), path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
        return FailToMake(path);
    }
  }
  return {};
}

Result<> MakeLinks(const InputTree& tree, const TaskDirectory& directory, const Effort& effort) {
  for (std::size_t folder = 0; folder < tree.folders.size(); ++folder) {
    for (const re::SymlinkNode& link : tree.folders[folder].listing->symlinks()) {
      MUSTER_TRY(effort.Step());
      const std::string path = tree.PathOf(folder, link.name());
      if (::symlinkat(link.target().c_str(), directory.fd().get(), path.c_str()) != 0)
        return errno == EEXIST ? InTheWay(path) : FailToMake(path);
      MUSTER_TRY(directory.Give(path));
    }
  }
  return {};
}

}  // namespace

// Links come last, and no other account can enter until the end, so no path here passes through
// one.
Result<> LayOut(transfer::Remote& remote, Claims& claims, const InputTree& tree,
                const re::Command* command, TaskDirectory& directory, Effort& effort) {
  for (const InputTree::Folder& folder : std::span(tree.folders).subspan(1)) {
    MUSTER_TRY(MakeFolder(directory, tree.PathOf(folder.parent, folder.node->name()), effort));
  }
  SpawnFence fence;
  MUSTER_TRY(Placer(remote, tree, directory, command == nullptr, effort).PlaceAll(claims));
  if (command == nullptr) {
    MUSTER_TRY(SetTimes(tree, directory, effort));
  } else {
    MUSTER_ASSIGN(const std::set<std::string> folders, FoldersOf(*command));
    for (const std::string& path : folders) {
      MUSTER_TRY(MakeFolder(directory, path, effort));
    }
  }
  MUSTER_TRY(MakeLinks(tree, directory, effort));
  fence.Wait();
  return directory.HandOver();
}

}  // namespace muster::staging
