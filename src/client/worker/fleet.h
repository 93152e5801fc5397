#pragma once

#include <functional>
#include <memory>

#include "muster/v1/fleets.pb.h"
#include "muster/worker.h"

namespace muster::client {

// A task does not inherit this, so the MUSTER_WORKER that it is given makes it no fleet's worker.
constexpr const char* kFleetVariable = "MUSTER_FLEET";

// Is given complete options. The template is empty for a worker of no fleet.
using WorkerMaker =
    std::function<Result<std::unique_ptr<Worker>>(const WorkerOptions&, const v1::WorkerTemplate&)>;

// Calls `make` at once, unless the options or the environment name a fleet. Then it is called by
// Run, once the server has sent the template.
Result<std::unique_ptr<Worker>> MakeFromTemplate(WorkerOptions options, WorkerMaker make);

// What is given already stands.
WorkerOptions WithTemplate(WorkerOptions options, const v1::WorkerTemplate& made_from);

}  // namespace muster::client
