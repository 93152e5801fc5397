#include "cli/watch.h"

#include <algorithm>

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
    const std::string line = progress.Describe(job.counts(), MonoNow());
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
    if (!groups.empty()) {
      summary += '\n';
      for (const FailureGroup& group : groups) summary += GroupText(group);
      summary += fmt::format(
          "`muster tasks {0} --failed` lists them; `muster retry {0} --failed` runs them again.",
          job.id());
    }
    RemarkText(summary);
  }
  return job.state() == v1::TASK_STATE_SUCCEEDED ? kExitDone : kExitFailed;
}

}  // namespace muster::cli
