#include "cli/formats/job_view.h"

#include <array>
#include <functional>

#include <absl/strings/str_join.h>

#include "cli/formats/fields.h"
#include "cli/formats/rollout_view.h"
#include "client/outcome.h"
#include "client/text.h"

namespace muster::cli {
namespace {

constexpr int kTargetsShown = 3;

std::array<std::pair<v1::TaskState, std::uint32_t>, 7> ByState(const v1::TaskCounts& counts) {
  return {{{v1::TASK_STATE_WAITING, counts.waiting()},
           {v1::TASK_STATE_QUEUED, counts.queued()},
           {v1::TASK_STATE_ASSIGNED, counts.assigned()},
           {v1::TASK_STATE_RUNNING, counts.running()},
           {v1::TASK_STATE_SUCCEEDED, counts.succeeded()},
           {v1::TASK_STATE_FAILED, counts.failed()},
           {v1::TASK_STATE_CANCELLED, counts.cancelled()}}};
}

std::string DescribeCounts(const v1::TaskCounts& counts) {
  std::vector<std::string> parts;
  for (const auto& [state, count] : ByState(counts)) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, NameOf(state)));
  }
  return absl::StrJoin(parts, ", ");
}

std::string Age(const v1::Job& job, WallTime now) {
  return Between(job.submitted_unix_ms(), ToUnixMillis(now));
}

// From its submission to its end, or to now.
std::string Elapsed(const v1::Job& job, WallTime now) {
  if (job.finished_unix_ms() == 0) return Age(job, now);
  return Between(job.submitted_unix_ms(), job.finished_unix_ms());
}

std::optional<double> SecondsIfAny(std::int64_t millis) {
  return UnlessZero(FromThousandths(millis));
}

Json NeedsJson(const v1::Needs& needs) {
  return Json::Object({{"tasks", needs.tasks()},
                       {"cpu", FromThousandths(needs.resources().cpu_millis())},
                       {"memory_bytes", needs.resources().memory_bytes()},
                       {"gpu", FromThousandths(needs.resources().gpu_millis())},
                       {"resources", MapJson(needs.resources().named())},
                       {"size", needs.constraints().size()},
                       {"where", MapJson(needs.constraints().where())},
                       {"exclusive", needs.constraints().exclusive()},
                       {"time_seconds", SecondsIfAny(needs.time_limit_ms())}});
}

Json GangJson(const v1::Job& job) {
  if (!job.has_gang()) return {};
  return Json::Object({{"size", job.tasks()},
                       {"spread", job.gang().spread() ? "node" : ""},
                       {"same", job.gang().same()}});
}

// "ci:v1" once it is pinned, and "ci" while it follows the routing.
std::string DeploymentOf(const v1::Job& job) {
  const v1::Routing& routing = job.routing();
  const std::string target = TargetText(routing.deployment(), routing.version());
  return routing.has_version() && routing.version().empty() ? target + " (unversioned)" : target;
}

}  // namespace

Json JobJson(const v1::Job& job) {
  const v1::Routing& routing = job.routing();
  Json counts = Json::Object();
  for (const auto& [state, count] : ByState(job.counts())) counts.Add(NameOf(state), count);
  return Json::Object(
      {{"id", job.id()},
       {"name", job.name()},
       {"user", job.user()},
       {"queue", job.queue()},
       {"state", NameOf(job.state())},
       {"counts", counts},
       {"tasks", job.tasks()},
       {"priority", job.priority()},
       {"key", job.key()},
       {"tags", MapJson(job.tags())},
       {"needs", Json::Array(job.needs(), NeedsJson)},
       {"gang", GangJson(job)},
       {"targets", job.has_build() ? Json::Array(job.build().targets(), std::identity()) : Json()},
       {"deployment", routing.deployment()},
       {"pinned", routing.has_version() ? Json(routing.version()) : Json()},
       {"pin", routing.pin()},
       {"route", routing.route()},
       {"start_within_seconds", SecondsIfAny(job.start_within_ms())},
       {"waiting_on", Json::Array(job.waiting_on(), std::identity())},
       {"submitted", Timestamp(job.submitted_unix_ms())},
       {"not_before", Timestamp(job.not_before_unix_ms())},
       {"finished", Timestamp(job.finished_unix_ms())}});
}

Row JobHeadings() {
  return {"ID", "NAME", "USER", "QUEUE", "DEPLOYMENT", "STATE", "AGE", "TIME", "TASKS"};
}

Row JobRow(const v1::Job& job, WallTime now) {
  std::string tasks = DescribeCounts(job.counts());
  if (job.has_gang()) tasks += " in a gang";
  if (const auto& targets = job.build().targets(); !targets.empty()) {
    const int shown = std::min(targets.size(), kTargetsShown);
    tasks += fmt::format("; {}{}", absl::StrJoin(targets.begin(), targets.begin() + shown, " "),
                         shown < targets.size() ? " ..." : "");
  }
  if (const std::string hold = DescribeHold(job, now); !hold.empty()) tasks += "; " + hold;
  return {
      std::to_string(job.id()), job.name(),    job.user(),        job.queue(), DeploymentOf(job),
      NameOf(job.state()),      Age(job, now), Elapsed(job, now), tasks};
}

bool HasEnded(v1::TaskState state) {
  return state == v1::TASK_STATE_SUCCEEDED || state == v1::TASK_STATE_FAILED ||
         state == v1::TASK_STATE_CANCELLED;
}

std::string DescribeJob(const v1::Job& job, WallTime now) {
  const std::string name = job.name().empty() ? "" : fmt::format(" ({})", Printable(job.name()));
  return fmt::format("job {}{} {}{} after {}: {}", job.id(), name,
                     HasEnded(job.state()) ? "" : "is still ", NameOf(job.state()),
                     Elapsed(job, now), DescribeCounts(job.counts()));
}

std::string DescribeHold(const v1::Job& job, WallTime now) {
  if (job.state() != v1::TASK_STATE_WAITING) return "";
  std::vector<std::string> holds;
  if (!job.waiting_on().empty()) {
    holds.push_back(fmt::format("waiting for job{} {} to succeed",
                                job.waiting_on_size() > 1 ? "s" : "",
                                absl::StrJoin(job.waiting_on(), ", ")));
  }
  if (job.not_before_unix_ms() > ToUnixMillis(now)) {
    holds.push_back("delayed for another " + Between(ToUnixMillis(now), job.not_before_unix_ms()));
  }
  return absl::StrJoin(holds, ", and ");
}

std::string DescribeWait(const v1::Job& job, WallTime now) {
  if (job.state() == v1::TASK_STATE_RUNNING || HasEnded(job.state())) return "";
  if (job.state() != v1::TASK_STATE_WAITING) {
    return fmt::format("is waiting for a worker with room; `muster why {}` says why", job.id());
  }
  if (const std::string hold = DescribeHold(job, now); !hold.empty()) return "is " + hold;
  return fmt::format(
      "is waiting to be retried, or for room in its queue; `muster why {}` says which", job.id());
}

}  // namespace muster::cli
