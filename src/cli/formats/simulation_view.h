#pragma once

#include <string>

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "simulate/replay.h"

// A simulation as it is printed.
namespace muster::cli {

Row StartHeadings();
Row StartRow(const simulate::Start& start);

Json SummaryJson(const simulate::QueueSummary& queue, Duration span);
Row SummaryHeadings();
Row SummaryRow(const simulate::QueueSummary& queue);

// "[#####...............] 25%, at 3d4h"
std::string ProgressBar(double done, Duration now);

}  // namespace muster::cli
