#pragma once

#include "blobs/tree.h"
#include "core/records.h"
#include "muster/v1/task.pb.h"
#include "reapi/execution/operation.h"
#include "reapi/execution/yard.h"

namespace muster::reapi {

// What to tell a client of an action whose task has ended, with the event that ended it.
re::ExecuteResponse Conclude(Yard& yard, const std::string& partition, const OperationName& name,
                             const v1::Action& action, const core::TaskEvent& end);

// Whether it belongs in the action cache. What a canary made must not outlive its withdrawal.
bool IsWorthCaching(const v1::Action& action, const core::TaskEvent& end,
                    const re::ExecuteResponse& response);

}  // namespace muster::reapi
