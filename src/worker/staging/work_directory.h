#pragma once

#include <filesystem>

#include "base/file.h"

namespace muster::staging {

// A directory that is one worker's alone, for as long as this exists: BASE/muster-work-UID/N, with
// the lowest N that no other has locked. Other accounts can pass through it, but not list it.
struct WorkDirectory {
  std::filesystem::path path;
  Fd lock;
  Fd cache;
  Fd tasks;  // It holds whatever workers that are gone left of theirs.

  // An empty `base` means $TMPDIR, or else /var/tmp.
  static Result<WorkDirectory> Open(std::filesystem::path base);

  // Something has removed it, or a part of it.
  [[nodiscard]] bool IsGone() const;
};

}  // namespace muster::staging
