#pragma once

#include <cstdint>
#include <functional>
#include <limits>

#include "cli/command.h"
#include "muster/client.h"

// Choosing jobs by their name, queue, user and tags.
namespace muster::cli {

constexpr std::uint32_t kEveryJob = std::numeric_limits<std::uint32_t>::max();

void DeclareJobFilter(Command& command, v1::ListJobsRequest& filter);

using JobPage = google::protobuf::RepeatedPtrField<v1::Job>;
Result<> ForEachJobPage(Client& client, v1::ListJobsRequest filter, std::uint32_t limit,
                        const std::function<Result<>(const JobPage&)>& on_page);

}  // namespace muster::cli
