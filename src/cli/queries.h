#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "cli/context.h"
#include "cli/formats/failures.h"
#include "muster/client.h"

// Questions to the server that several commands ask.
namespace muster::cli {

// Both say on stderr when the server goes and returns. The second waits for it for ever, provided
// that it has been reached once.
Client Connect(const Context& context);
Client ConnectToWatch(const Context& context, std::stop_token stop = {});

// Answers when the job has ended, or after `wait`.
Result<v1::Job> GetJob(Client& client, const std::string& job, Duration wait = {});
Result<v1::Task> GetTask(Client& client, std::uint64_t job, std::uint64_t task);

using TaskPage = google::protobuf::RepeatedPtrField<v1::Task>;

// No states means all.
Result<> ForEachTaskPage(Client& client, std::uint64_t job,
                         const std::vector<v1::TaskState>& states,
                         const std::function<Result<>(const TaskPage&)>& on_page);

Result<std::vector<FailureGroup>> CountFailures(Client& client, const v1::Job& job);
// The same, with the end of each sample's stderr.
Result<std::vector<FailureGroup>> GroupFailures(Client& client, const v1::Job& job);

}  // namespace muster::cli
