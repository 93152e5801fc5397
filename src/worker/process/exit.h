#pragma once

#include <optional>

#include "worker/process/protocol.h"
#include "worker/process/runner.h"

// The ways in which a command ends, put into words.
namespace muster::process {

inline bool EndRequested(const Controls& controls) {
  return controls.stop.stop_requested() || controls.kill.stop_requested();
}

// Nothing unless the launch is one that exec cannot express.
std::optional<Exit> ExitIfMalformed(const Launch& launch);
Exit ExitFromReport(const Launch& launch, const Report& report);
Exit ExitWithoutGuardian(const Controls& controls, Duration ran);

}  // namespace muster::process
