#pragma once

#include <string>
#include <string_view>

#include "base/file.h"
#include "blobs/blob_id.h"

namespace muster::transfer {

using blobs::BlobId;

// An open directory, which must outlive this. No link below it is ever followed.
struct Root {
  int fd = -1;
  std::string_view prefix;  // Goes before paths in messages.

  // The path as a message may show it, in quotes.
  [[nodiscard]] std::string Show(std::string_view path) const;
  // A directory, for use with openat only; "" is the root. kNotFound if any part of the path is
  // missing, a link or no directory.
  [[nodiscard]] Result<Fd> Enter(std::string_view path) const;
  // A regular file, to read. It never blocks.
  [[nodiscard]] Result<Fd> Open(std::string_view path) const;
};

// A blob to send.
struct Source {
  BlobId id;
  std::string bytes;
  std::string path;  // If not empty, the bytes are in this file under the root.

  static Source Of(std::string bytes);
};

}  // namespace muster::transfer
