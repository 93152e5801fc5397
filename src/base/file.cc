#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

namespace muster {

namespace fs = std::filesystem;

Fd::~Fd() {
  if (number_ >= 0) ::close(number_);
}

Result<Fd> OpenFile(const fs::path& path, int flags) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) return FailErrno("open " + path.string());
  return file;
}

Result<std::uint64_t> FileSize(const Fd& file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return FailErrno("read a file's size");
  return static_cast<std::uint64_t>(status.st_size);
}

Result<std::string> ReadAt(const Fd& file, std::uint64_t offset, std::size_t size) {
  std::string data(size, '\0');
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        ::pread(file.get(), data.data() + done, size - done, static_cast<off_t>(offset + done)));
    if (count < 0) return FailErrno("read");
    if (count == 0) break;
    done += count;
  }
  data.resize(done);
  return data;
}

Result<> WriteAt(const Fd& file, std::uint64_t offset, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        ::pwrite(file.get(), data.data(), data.size(), static_cast<off_t>(offset)));
    if (count < 0) return FailErrno("write");
    data.remove_prefix(count);
    offset += count;
  }
  return {};
}

Result<std::string> ReadFile(const fs::path& path) {
  MUSTER_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  std::string contents;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) return FailErrno("read " + path.string());
    if (count == 0) return contents;
    contents.append(buffer.data(), count);
  }
}

Result<> ReplaceFile(const fs::path& path, std::string_view contents) {
  const fs::path draft = path.string() + ".new";
  MUSTER_ASSIGN(const Fd file, OpenFile(draft, O_WRONLY | O_CREAT | O_TRUNC));
  if (!WriteAt(file, 0, contents) || ::fsync(file.get()) != 0 ||
      std::rename(draft.c_str(), path.c_str()) != 0) {
    return FailErrno("write " + path.string());
  }
  return SyncPath(fs::absolute(path).parent_path());
}

Result<> MakeDirectories(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  if (!error) return {};
  errno = error.value();
  return FailErrno("create " + path.string());
}

Result<> SyncPath(const fs::path& path) {
  MUSTER_ASSIGN(const Fd file, OpenFile(path, O_RDONLY));
  if (::fsync(file.get()) != 0) return FailErrno("sync " + path.string());
  return {};
}

}  // namespace muster
