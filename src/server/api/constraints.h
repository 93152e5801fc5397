#pragma once

#include "base/result.h"
#include "core/records.h"
#include "muster/v1/jobs.pb.h"

// What a job asks of its workers: checked, and in lower case, as the core compares it.
namespace muster::server {

Result<core::Constraints> ReadConstraints(const v1::Constraints& wire);
Result<core::GangRules> ReadGangRules(const v1::Gang& wire);

}  // namespace muster::server
