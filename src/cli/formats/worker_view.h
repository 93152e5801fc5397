#pragma once

#include <string>

#include "base/time.h"
#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/pool.pb.h"

// Workers as they are printed.
namespace muster::cli {

std::string StateOf(const v1::Worker& worker);
// What is used, of what it offers: "1.5/4".
std::string CpuCell(const v1::Worker& worker);
std::string MemoryCell(const v1::Worker& worker);

Json ResourcesJson(const v1::Resources& resources);
Json WorkerJson(const v1::Worker& worker);

Row WorkerHeadings();
Row WorkerRow(const v1::Worker& worker, WallTime now);

// "w1 is draining, and holds 2 tasks"
std::string DescribeWorker(const v1::Worker& worker, WallTime now);

// "os=linux rack=7"
std::string DescribeLabels(const google::protobuf::Map<std::string, std::string>& labels);

Json OverviewJson(const v1::Overview& pool);
// Several lines, with no last newline.
std::string DescribeOverview(const v1::Overview& pool, WallTime now);

inline std::uint32_t TasksHeld(const v1::Worker& worker) {
  return worker.running() + worker.prefetched();
}

}  // namespace muster::cli
