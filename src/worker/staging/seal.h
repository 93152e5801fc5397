#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

#include "base/file.h"

namespace muster::staging {

// What the kernel says of a file. Whatever alters the file moves its ctime, which not even root
// can put back.
struct Seal {
  ino_t inode = 0;
  off_t size = 0;
  mode_t mode = 0;
  nlink_t links = 0;  // None if the file is not there.
  std::int64_t changed_ns = 0;

  static Seal Of(const Fd& folder, const std::string& name);
  bool operator==(const Seal&) const = default;
};

// Some file systems let a write through a mapping, or from a cache, leave no trace.
bool StampsEveryWrite(const Fd& folder);

// A change within the tick of the last one would get the same ctime. This waits a moment for the
// clock of the folder's file system to pass `changed_ns`, and returns whether it has.
bool AwaitLaterStamps(const Fd& folder, std::int64_t changed_ns);

}  // namespace muster::staging
