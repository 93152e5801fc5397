#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "worker/transfer/remote.h"

// Puts a task's outputs on a user's disk. They come from a worker, so nothing in them is trusted.
namespace muster::transfer {

struct Entry {
  enum class Kind : std::uint8_t { kDirectory, kFile, kLink };

  Kind kind = Kind::kDirectory;
  bool is_executable = false;
  BlobId id;
  std::string target;

  bool operator==(const Entry&) const = default;
};
// By path. Each is in the root, or in a directory that is listed too.
using Entries = std::map<std::string, Entry>;

using ReadBlob = std::function<Result<std::string>(const BlobId&)>;

// All that an ActionResult holds. kInvalid if it breaks a rule for trees, or if it has an output
// that was not asked for.
Result<Entries> ListOutputs(const ReadBlob& read, const BlobId& result,
                            const std::function<bool(const std::string& path)>& was_asked_for,
                            const Watch& watch);

// Each file or link replaces its namesake atomically, unless that is the same already, so a second
// try goes on where the first ended. kConflict if something is in the way; kNotFound only for a
// blob, and never kExhausted. What is just as it was in the tree `uploaded` replaces nothing, since
// its namesake may have been edited since.
Result<> Unpack(Remote& remote, const Entries& entries, const Root& root, const Watch& watch,
                const std::optional<BlobId>& uploaded = {});

}  // namespace muster::transfer
