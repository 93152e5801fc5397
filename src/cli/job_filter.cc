#include "cli/job_filter.h"

#include <algorithm>

#include "cli/formats/values.h"

namespace muster::cli {

void DeclareJobFilter(Command& command, v1::ListJobsRequest& filter) {
  command.Option("-n,--name", "NAME", "Only those of this name",
                 Into(*filter.mutable_name(), ParseName));
  command.Option("-q,--queue", "QUEUE", "Only those in this queue",
                 Into(*filter.mutable_queue(), ParseName));
  command.Option("--user", "U", "Only this user's", Into(*filter.mutable_user(), ParseName));
  command.Option("--tag", "K=V", "Only those with this tag; repeatable",
                 IntoMap(*filter.mutable_tags(), ParsePair));
}

Result<> ForEachJobPage(Client& client, v1::ListJobsRequest filter, std::uint32_t limit,
                        const std::function<Result<>(const JobPage&)>& on_page) {
  constexpr std::uint32_t kJobsPerPage = 1000;
  while (limit > 0) {
    filter.set_limit(std::min(limit, kJobsPerPage));
    MUSTER_ASSIGN(const v1::ListJobsResponse page, client.ListJobs(filter));
    MUSTER_TRY(on_page(page.jobs()));
    if (page.next_cursor() == 0) break;
    filter.set_cursor(page.next_cursor());
    limit -= std::min<std::uint32_t>(limit, page.jobs_size());
  }
  return {};
}

}  // namespace muster::cli
