#include "cli/watch.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "base/clock.h"
#include "cli/console.h"
#include "cli/formats/job_view.h"
#include "cli/formats/progress.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

constexpr Duration kTerminalRefresh = std::chrono::milliseconds(250);
// Without a terminal, the gap between lines doubles from the first of these to the second.
constexpr Duration kFirstLogGap = std::chrono::seconds(2);
constexpr Duration kLongestLogGap = std::chrono::minutes(1);

constexpr std::size_t kLongestChainToAdvise = 5;

std::string RetryLine(const v1::Job& job) {
  return fmt::format("`muster retry {}{}{}`", job.id(),
                     job.counts().failed() > 0 ? " --failed" : "",
                     job.counts().cancelled() > 0 ? " --cancelled" : "");
}

// The dependency that failed it, if one did and can still be found.
std::optional<v1::Job> FailedDependency(Client& client, const v1::Job& job) {
  for (const std::uint64_t id : job.waiting_on()) {
    Result<v1::Job> other = GetJob(client, std::to_string(id));
    if (other && HasEnded(other->state()) && other->state() != v1::TASK_STATE_SUCCEEDED) {
      return *std::move(other);
    }
  }
  return std::nullopt;
}

std::string NextSteps(Client& client, const v1::Job& job) {
  std::vector<std::string> retries;
  for (auto cause = FailedDependency(client, job); cause && retries.size() < kLongestChainToAdvise;
       cause = FailedDependency(client, *cause)) {
    retries.insert(retries.begin(), RetryLine(*cause));
  }
  if (retries.empty()) {
    return fmt::format(
        "`muster tasks {0} --failed` lists them; `muster retry {0} --failed` runs them again.",
        job.id());
  }
  return fmt::format("Retry what it depends on first: {}, then {}.",
                     absl::StrJoin(retries, ", then "), RetryLine(job));
}

}  // namespace

Result<v1::Job> WatchJob(Client& client, Spectator& spectator, const std::string& id_or_name,
                         MonoTime deadline) {
  MUSTER_ASSIGN(v1::Job job, GetJob(client, id_or_name));
  // From here on by id, since a newer job may take the name.
  const std::string id = std::to_string(job.id());
  spectator.Watch("job " + id, "muster wait " + id);

  const bool terminal = StderrIsTerminal();
  Duration gap = terminal ? kTerminalRefresh : kFirstLogGap;
  Progress progress;
  for (bool first = true; !HasEnded(job.state()) && MonoNow() < deadline; first = false) {
    std::string line = progress.Describe(job.counts(), MonoNow());
    if (const std::string hold = DescribeHold(job, WallNow()); !hold.empty()) line += "; " + hold;
    if (terminal) {
      ShowStatus(line);
    } else if (!first) {
      Remark("job {}: {}", id, line);
      gap = std::min(gap * 2, kLongestLogGap);
    }
    const Duration wait = std::clamp(deadline - MonoNow(), Duration::zero(), gap);
    MUSTER_ASSIGN(job, GetJob(client, id, wait));
  }
  ShowStatus("");
  return job;
}

Result<int> Summarize(const Context& context, Client& client, const v1::Job& job) {
  std::vector<FailureGroup> groups;
  if (HasEnded(job.state())) {
    MUSTER_ASSIGN(groups, GroupFailures(client, job));
  }
  if (context.json) {
    MUSTER_TRY(Print(JobJson(job).Add("failures", Json::Array(groups, GroupJson)).Line()));
  } else {
    std::string summary = DescribeJob(job, WallNow());
    if (const std::string hold = DescribeHold(job, WallNow()); !hold.empty())
      summary += "; " + hold;
    if (!groups.empty()) {
      summary += '\n';
      for (const FailureGroup& group : groups) summary += GroupText(group);
      summary += NextSteps(client, job);
    }
    RemarkText(summary);
  }
  return job.state() == v1::TASK_STATE_SUCCEEDED ? kExitDone : kExitFailed;
}

}  // namespace muster::cli
