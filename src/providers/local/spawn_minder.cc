#include "providers/local/spawn_minder.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "base/file.h"
#include "base/log.h"
#include "worker/process/spawn_self.h"

namespace muster::providers {
namespace {

Result<Fd> OpenLifeline(const std::filesystem::path& path) {
  if (::mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0 && errno != EEXIST) {
    return FailErrno("create " + path.string());
  }
  // For writing too, or it would be at its end whenever no server had it open.
  return OpenFile(path, O_RDWR | O_NONBLOCK);
}

// It holds a token, which is thus on no disk and in no arguments.
Result<Fd> InMemory(std::string_view bytes) {
  Fd file(::memfd_create("plan", MFD_CLOEXEC));
  if (!file) return FailErrno("create a file in memory");
  MUSTER_TRY(WriteAt(file, 0, bytes));
  return file;
}

// A thread that only waits is cheap beside the processes that it waits for.
void ReapLater(pid_t child) {
  try {
    std::thread([child] { TEMP_FAILURE_RETRY(::waitpid(child, nullptr, 0)); }).detach();
  } catch (const std::system_error& error) {
    Warn("process {} will stay as a zombie, for want of a thread: {}", child, error.what());
  }
}

}  // namespace

Result<> SpawnMinder(const Assignment& assignment) {
  MUSTER_TRY(MakeDirectories(assignment.files.stem.parent_path()));
  MUSTER_ASSIGN(const Fd input, InMemory(Encode(assignment)));
  MUSTER_ASSIGN(const Fd lifeline, OpenLifeline(assignment.files.Lifeline()));
  static_assert(kLifelineDescriptor == 3);
  MUSTER_ASSIGN(const pid_t minder,
                process::SpawnSelf({kMinderName}, {input.get(), process::kDevNull,
                                                   process::kDevNull, lifeline.get()}));
  ReapLater(minder);
  return {};
}

}  // namespace muster::providers
