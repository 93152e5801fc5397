#pragma once

#include <string>

#include "base/time.h"
#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/fleets.pb.h"

// Fleets as they are printed.
namespace muster::cli {

// What its file says, and nothing that only a server knows.
Json FleetFileJson(const v1::Fleet& fleet);
// "ci: 0 to 40 workers of ci:v1, packed, by the process provider"
std::string DescribeFleetFile(const v1::Fleet& fleet);

Json FleetJson(const v1::Fleet& fleet);

Row FleetHeadings();
Row FleetRow(const v1::Fleet& fleet, WallTime now);

// "4 desired; 1 starting, 2 idle, 1 busy"
std::string DescribeCounts(const v1::Fleet& fleet);
// "ci: ci-3 exited with code 1; the next start is in 8s", or nothing if it has no problem.
std::string DescribeProblem(const v1::Fleet& fleet, WallTime now);

}  // namespace muster::cli
