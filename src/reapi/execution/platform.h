#pragma once

#include "blobs/tree.h"
#include "core/records.h"
#include "muster/v1/jobs.pb.h"

namespace muster::reapi {

// Turns an action's platform into what any task can ask for, in `request`, and what only its worker
// needs to know, in `action`. docs/bazel.md lists the properties.
Result<> ReadPlatform(const re::Platform& platform, const core::Labels& label_defaults,
                      v1::SubmitRequest& request, v1::Action& action);

}  // namespace muster::reapi
