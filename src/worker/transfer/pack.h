#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "blobs/tree.h"
#include "worker/transfer/source.h"
#include "worker/transfer/watch.h"

// Describes files as blobs, ready for Upload with the same root. kConflict is the fault of the
// files: one is unreadable or changing, is a forbidden link or of the wrong kind, or there are too
// many for the limits on a tree. Any other error is the machine's.
namespace muster::transfer {

struct PackOptions {
  bool allows_absolute_links = false;
  // The user who made the files, if that is not who reads them. What belongs to anyone else must
  // then be readable by all, since a hard link could lead to a secret.
  std::optional<uid_t> maker;
  // Whether to leave out what is at this path under the root, with all below it.
  std::function<bool(const std::string& path)> leaves_out;
  // The server's, as Remote has it. It is asked before each large file is read, since a sparse one
  // that could never be sent may take days to hash.
  std::function<Result<std::int64_t>()> capacity;
};

struct Blobs {
  std::vector<Source> sources;       // No two alike, and none empty.
  std::vector<std::string> special;  // Paths of the sockets, FIFOs and devices, which are left out.
};

// What is at `from` under the root goes at `to` in the tree. Either is "" for the whole.
struct Placement {
  std::string from;
  std::string to;
};
struct PackedTree {
  BlobId root;  // A Directory.
  Blobs blobs;
};
// Directories that are put in one place merge. Other things that differ there are kInvalid. Files
// keep their times of modification.
Result<PackedTree> PackTree(const Root& root, std::span<const Placement> placements,
                            const PackOptions& options, const Watch& watch);

struct Node;
// For things that are on no disk, by path. Its blobs are only the Directories.
Result<PackedTree> PackNodes(std::vector<std::pair<std::string, Node>> nodes);

struct PackedOutputs {
  re::ActionResult result;  // Only its outputs are filled in. It is not itself among the blobs.
  Blobs blobs;
};
// The outputs that a checked command names, in either style, with `root` as its input root. One
// that is missing, or lies behind a link, is left out.
Result<PackedOutputs> PackOutputs(const Root& root, const re::Command& command,
                                  const PackOptions& options, const Watch& watch);
// What globs match, as client/glob.h has them. A directory comes whole.
Result<PackedOutputs> PackMatches(const Root& root, std::span<const std::string> globs,
                                  const PackOptions& options, const Watch& watch);

}  // namespace muster::transfer
