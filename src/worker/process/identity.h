#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "base/result.h"

namespace muster::process {

// Whom the kernel takes a process for.
struct Identity {
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
};

// Makes the caller that user for good: not even a setuid program leads back. It is for a child of
// root's that is about to exec or exit, and may still share its parent's memory. Sets errno.
[[nodiscard]] bool Assume(const Identity& identity);

// What access(2) would tell that user. It fails if this process cannot become them.
Result<bool> CanAccess(const Identity& identity, const std::filesystem::path& path, int mode);

}  // namespace muster::process
