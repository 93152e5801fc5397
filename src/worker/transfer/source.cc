#include "worker/transfer/source.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <ranges>

#include "client/text.h"

namespace muster::transfer {

std::string Root::Show(std::string_view path) const {
  const std::string whole = fmt::format("{}{}", prefix, path);
  return fmt::format("'{}'", whole.empty() ? "." : Printable(whole));
}

std::unexpected<Error> Root::FailToRead(std::string_view path) const {
  const int number = errno;
  const std::string action = "read " + Show(path);
  errno = number;
  Error error = FailErrno(action).error();
  if (number == ENOTDIR || number == ELOOP || number == ENXIO) error.code = Code::kNotFound;
  if (number == EACCES || number == EPERM) error.code = Code::kConflict;
  return std::unexpected(std::move(error));
}

Result<Fd> Root::Enter(std::string_view path) const {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  Fd directory(::openat(fd, ".", kFlags));
  if (!directory) return FailToRead("");
  for (const auto part : std::views::split(path, '/')) {
    const std::string name(part.begin(), part.end());
    if (name == "..") return Fail(Code::kInvalid, "{} leads out of its directory", Show(path));
    Fd next(::openat(directory.get(), name.c_str(), kFlags));
    if (!next) return FailToRead(path);
    directory = std::move(next);
  }
  return directory;
}

Result<Fd> Root::Open(std::string_view path) const {
  const auto [parent, name] = SplitPath(path);
  MUSTER_ASSIGN(const Fd directory, Enter(parent));
  Fd file(::openat(directory.get(), name.c_str(), kReadFlags));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return FailToRead(path);
  if (!S_ISREG(status.st_mode)) return Fail(Code::kNotFound, "{} is not a file", Show(path));
  return file;
}

std::unexpected<Error> Root::FailAsChanged(std::string_view path) const {
  return Fail(Code::kConflict, "{} changed while it was read; let whatever writes it finish first",
              Show(path));
}

std::pair<std::string, std::string> SplitPath(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return {std::string(slash == std::string_view::npos ? "" : path.substr(0, slash)),
          std::string(path.substr(slash + 1))};
}

std::string JoinPath(std::string_view parent, std::string_view name) {
  return fmt::format("{}{}{}", parent, parent.empty() || name.empty() ? "" : "/", name);
}

Source Source::Of(std::string bytes) {
  return {.id = BlobId::Of(bytes), .bytes = std::move(bytes)};
}

}  // namespace muster::transfer
