#pragma once

#include <fcntl.h>

#include <string>
#include <string_view>
#include <utility>

#include "base/file.h"
#include "blobs/blob_id.h"

namespace muster::transfer {

using blobs::BlobId;

// Whatever has taken a file's place, opening it with these neither follows it nor waits for it.
constexpr int kReadFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

// An open directory, which must outlive this. No link below it is ever followed.
struct Root {
  int fd = -1;
  std::string_view prefix;  // Goes before paths in messages.

  // A directory, for use with openat only; "" is the root. kNotFound if any part of the path is
  // missing, a link or no directory.
  [[nodiscard]] Result<Fd> Enter(std::string_view path) const;
  // A regular file, to read. It never blocks.
  [[nodiscard]] Result<Fd> Open(std::string_view path) const;

  // The path as a message may show it, in quotes.
  [[nodiscard]] std::string Show(std::string_view path) const;
  // From errno: kNotFound as above, kConflict if it is forbidden, and otherwise as FailErrno.
  [[nodiscard]] std::unexpected<Error> FailToRead(std::string_view path) const;
  [[nodiscard]] std::unexpected<Error> FailAsChanged(std::string_view path) const;
};

// For relative paths, of which "" is the root. The parts are the parent and the last name.
std::pair<std::string, std::string> SplitPath(std::string_view path);
std::string JoinPath(std::string_view parent, std::string_view name);

// A blob to send.
struct Source {
  BlobId id;
  std::string bytes;
  std::string path;  // If not empty, the bytes are in this file under the root.

  static Source Of(std::string bytes);
};

}  // namespace muster::transfer
