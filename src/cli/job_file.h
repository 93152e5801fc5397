#pragma once

#include "cli/command.h"
#include "cli/job_flags.h"

namespace muster::cli {

// The flags of DeclareJobFlags, and -f FILE, whose keys are their names. The file's top level is
// applied first, then a member's own keys, and last the command line.
void DeclareJobFlagsAndFile(Command& command, JobFlags& flags);

}  // namespace muster::cli
