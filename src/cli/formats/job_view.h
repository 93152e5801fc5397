#pragma once

#include <string>

#include "base/time.h"
#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/jobs.pb.h"

// Jobs as they are printed.
namespace muster::cli {

Json JobJson(const v1::Job& job);

Row JobHeadings();
Row JobRow(const v1::Job& job, WallTime now);

bool HasEnded(v1::TaskState state);

// "job 12 (sweep) failed after 2m5s: 498 succeeded, 2 failed"
std::string DescribeJob(const v1::Job& job, WallTime now);

// What its --after or --in still asks: "waiting for job 7 to succeed". Empty if neither holds it.
std::string DescribeHold(const v1::Job& job, WallTime now);

// Why none of it runs: "is waiting for job 7 to succeed". Empty if some does, or if it has ended.
std::string DescribeWait(const v1::Job& job, WallTime now);

}  // namespace muster::cli
