#pragma once

#include <string>

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/pool.pb.h"

// Workers as they are printed.
namespace muster::cli {

Json WorkerJson(const v1::Worker& worker);

Row WorkerHeadings();
Row WorkerRow(const v1::Worker& worker);

// "w1 is draining, and holds 2 tasks"
std::string DescribeWorker(const v1::Worker& worker);

inline std::uint32_t TasksHeld(const v1::Worker& worker) {
  return worker.running() + worker.prefetched();
}

}  // namespace muster::cli
