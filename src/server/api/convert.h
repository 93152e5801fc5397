#pragma once

#include "core/commands.h"
#include "muster/v1/jobs.pb.h"
#include "muster/v1/pool.pb.h"
#include "muster/v1/rollouts.pb.h"
#include "store/rows.h"

// From Muster's own types to the API's.
namespace muster::server {

inline v1::TaskState ToWire(core::TaskState state) { return static_cast<v1::TaskState>(state); }
void ToWire(const core::Outcome& outcome, v1::Outcome& wire);
void ToWire(const core::Policy& policy, const store::Spec& spec, v1::TaskSpec& wire);
void ToWire(const core::GroupRecord& group, v1::Needs& wire);
v1::TaskState StateOfJob(const core::JobRecord& job);
void ToWire(const core::TaskCounts& counts, v1::TaskCounts& wire);
// Less its needs and its specification, which are in other rows.
void ToWire(const store::JobRow& job, v1::Job& wire);
void ToWire(const core::WorkerView& worker, v1::Worker& wire);
void ToWire(const core::PoolView& pool, v1::Overview& wire);
void ToWire(const core::Ramp& ramp, v1::Ramp& wire);
void ToWire(const Error& error, v1::SessionResponse::Refusal& wire);

}  // namespace muster::server
