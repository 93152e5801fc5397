#pragma once

#include <string>

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/queues.pb.h"

// Queues, and changes to them, as they are printed.
namespace muster::cli {

// Only what a queue file says of a queue.
Json SettingsJson(const v1::Queue& queue);
Row SettingsHeadings();
Row SettingsRow(const v1::Queue& queue);

Json QueueJson(const v1::Queue& queue);
// A line on the partition, then its queues, indented.
std::string TreeText(const std::string& partition, const v1::ListQueuesResponse& tree);

Json ChangeJson(const v1::QueueChange& change);
Row ChangeHeadings();
Row ChangeRow(const v1::QueueChange& change);

}  // namespace muster::cli
