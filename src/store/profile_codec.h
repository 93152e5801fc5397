#pragma once

#include "core/records.h"
#include "muster/stored/records.pb.h"

// The part of a worker's row that a fleet's templates have too.
namespace muster::store {

void FillProfile(stored::Worker& out, const core::WorkerProfile& profile);
core::WorkerProfile ReadProfile(const stored::Worker& in);

}  // namespace muster::store
