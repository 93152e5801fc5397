#pragma once

#include <string>
#include <string_view>

#include "core/records.h"
#include "core/rollouts/percent.h"

// The routing key of each task.
namespace muster::core {

KeyHash HashOf(std::string_view key);

// Lines never enter the core, so it is given the hashes of such a job's keys.
bool KeysNeedLines(const Routing& routing);

// A key that needs lines does not depend on `job`.
std::string KeyOf(const Routing& routing, JobId job, TaskIndex task, std::string_view line = {});

}  // namespace muster::core
