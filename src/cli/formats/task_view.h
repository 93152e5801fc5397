#pragma once

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/jobs.pb.h"

// Tasks as they are printed.
namespace muster::cli {

Json TaskJson(const v1::Task& task);
// The parts of TaskJson that other objects share.
void AddLine(Json& object, const v1::Task& task);
void AddOutcome(Json& object, const v1::Outcome& outcome);

Row TaskHeadings();
Row TaskRow(const v1::Task& task);

Row TaskCsvHeadings();
Row TaskCsvRow(const v1::Task& task);

}  // namespace muster::cli
