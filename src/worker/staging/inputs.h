#pragma once

#include "worker/staging/input_tree.h"
#include "worker/staging/site.h"

namespace muster::staging {

// Builds the tree in the directory, and hands that over. With a command the files are read-only,
// and its working directory and the parents of its outputs are there too. kNotFound or kDamaged if
// the server cannot supply a blob.
Result<> LayOut(transfer::Remote& remote, Claims& claims, const InputTree& tree,
                const re::Command* command, TaskDirectory& directory, Effort& effort);

}  // namespace muster::staging
