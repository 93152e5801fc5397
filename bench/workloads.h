#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "muster/session.h"

// The workloads that the peers run too; docs/benchmarks.md defines them. Each returns its figures
// as members of a JSON object, or fails unless every task succeeded.
namespace muster::bench {

Result<std::string> MeasureQueue(Session& session, std::uint32_t tasks);
Result<std::string> MeasureJobs(Client& client, std::uint32_t tasks);
// One task, whose result it checks.
Result<> CallNoOp(Session& session);
Result<std::string> MeasureLatency(Session& session, std::uint32_t tasks);
Result<std::string> MeasureSpawn(Session& session, std::uint32_t tasks);

// The worker for the first two. It runs until it is killed.
Result<> ServeNoOps();

}  // namespace muster::bench
