#pragma once

#include <string>

#include "base/result.h"
#include "base/time.h"
#include "cli/context.h"
#include "cli/signals.h"
#include "muster/client.h"

// Following a job to its end, for `wait`, `submit --wait` and `run`.
namespace muster::cli {

// Shows progress on stderr until the job has ended or the deadline has come.
Result<v1::Job> WatchJob(Client& client, Spectator& spectator, const std::string& id_or_name,
                         MonoTime deadline = MonoTime::max());

// Says how the job went, with its failures by cause, and returns 0 only if every task succeeded.
Result<int> Summarize(const Context& context, Client& client, const v1::Job& job);

}  // namespace muster::cli
