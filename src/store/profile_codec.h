#pragma once

#include "core/records.h"
#include "muster/stored/records.pb.h"

// The parts of a worker's row that other rows have too.
namespace muster::store {

void FillResources(stored::Resources& out, const Resources& resources);
Resources ReadResources(const stored::Resources& in);

void FillProfile(stored::Worker& out, const core::WorkerProfile& profile);
core::WorkerProfile ReadProfile(const stored::Worker& in);

}  // namespace muster::store
