#pragma once

#include <string>

#include "base/time.h"
#include "cli/formats/table.h"
#include "muster/v1/jobs.pb.h"

// Work that has run, as the rows of tasks that `muster simulate` reads.
namespace muster::cli {

Row WorkloadHeadings();
// A row has one shape, so a gang whose members differ gets that of most of them.
Row WorkloadRow(const v1::Job& job, const std::string& id, Duration submit, Duration run);

}  // namespace muster::cli
