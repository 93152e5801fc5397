#include <cmath>
#include <functional>
#include <limits>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/formats/rollout_view.h"
#include "cli/formats/values.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

using v1::ChangeRolloutRequest;

constexpr const char* kDeploymentHelp = "A name from `muster rollout status`";
constexpr const char* kVersionHelp = "One of its versions";
constexpr auto kParseRevision =
    ParseBetween<std::uint64_t, 0, std::numeric_limits<std::int64_t>::max()>;
constexpr auto kParseMinSample = ParseBetween<std::int64_t, 1, 1'000'000'000>;

struct RolloutArguments {
  ChangeRolloutRequest request;
  bool unversioned = false;
  std::optional<float> percent;
};

Result<std::int64_t> ParseMillionths(std::string_view text) {
  MUSTER_ASSIGN(const double percent, ParsePercent(text));
  return std::llround(percent * 10'000);
}

Result<int> ChangeRouting(const Context& context, const RolloutArguments& arguments) {
  MUSTER_ASSIGN(const auto change, Connect(context).ChangeRollout(arguments.request));
  for (const std::string& warning : change.warnings()) Remark("warning: {}", warning);
  return context.Answer(DeploymentJson(change.deployment())
                            .Add("changed", change.changed())
                            .Add("warnings", Json::Array(change.warnings(), std::identity())),
                        DescribeChange(change));
}

// What every change takes.
RolloutArguments& DeclareChange(Command& command, ChangeRolloutRequest::Change change) {
  RolloutArguments& arguments = command.Runs(ChangeRouting);
  ChangeRolloutRequest& request = arguments.request;
  request.set_change(change);
  command.Argument("DEPLOYMENT", kDeploymentHelp,
                   Into(*request.mutable_deployment(), ParseDeployment));
  command.Option("--revision", "N", "Refuse if it has been changed since this revision",
                 Into(request, &ChangeRolloutRequest::set_revision, kParseRevision));
  command.Switch("--force", "Override a guard, such as that the version has workers",
                 [&] { request.set_force(true); });
  return arguments;
}

// VERSION or --unversioned.
void DeclareDestination(Command& command, RolloutArguments& arguments) {
  command.OptionalArgument("VERSION", kVersionHelp,
                           Into(*arguments.request.mutable_version(), ParseVersion));
  command.Switch("--unversioned", "In place of VERSION: the workers that state none",
                 arguments.unversioned);
  command.checks.emplace_back([&]() -> Result<> {
    if (arguments.unversioned == arguments.request.version().empty()) return {};
    return Fail(Code::kInvalid, "give a version or --unversioned{}",
                arguments.unversioned ? ", not both" : "");
  });
}

Command RolloutCurrentCommand() {
  Command command{.name = "current",
                  .summary = "Send a version all the work that no ramp takes",
                  .examples = R"(muster rollout current ci v2
muster rollout current ci v2 --revision 7      unless someone has changed it since
muster rollout current ci --unversioned)"};
  DeclareDestination(command, DeclareChange(command, ChangeRolloutRequest::CHANGE_CURRENT));
  return command;
}

// With --unversioned, the percentage comes in the version's place.
Result<> SettlePercent(RolloutArguments& arguments) {
  ChangeRolloutRequest& request = arguments.request;
  if (arguments.unversioned && !arguments.percent && !request.version().empty()) {
    MUSTER_ASSIGN(arguments.percent, ParsePercent(request.version()));
    request.clear_version();
  }
  if (!arguments.percent) {
    return Fail(Code::kInvalid, "give a version or --unversioned, and then a percentage");
  }
  request.set_percent(*arguments.percent);
  return {};
}

Command RolloutRampCommand() {
  Command command{.name = "ramp",
                  .summary = "Send a version a share of the work",
                  .examples = R"(muster rollout ramp ci v2 10
muster rollout ramp ci --unversioned 50%
muster rollout ramp ci --unversioned 0         end the ramp)"};
  RolloutArguments& arguments = DeclareChange(command, ChangeRolloutRequest::CHANGE_RAMP);
  command.checks.emplace_back([&] { return SettlePercent(arguments); });
  DeclareDestination(command, arguments);
  command.OptionalArgument("PERCENT", "The share of keys, from 0 to 100; required",
                           Into(arguments.percent, ParsePercent));
  return command;
}

Command RolloutStartCommand() {
  Command command{.name = "start",
                  .summary = "Ramp a version up step by step, and withdraw it if it fails more",
                  .examples = R"(muster rollout start ci v2 --steps 5,25,100 --every 10m
muster rollout start ci v2 --steps 1,10 --every 1h --max-failure-rise 0.5% --min-sample 1000)"};
  RolloutArguments& arguments = DeclareChange(command, ChangeRolloutRequest::CHANGE_START);
  DeclareDestination(command, arguments);
  v1::RolloutPlan& plan = *arguments.request.mutable_plan();
  command.Option("--steps", "P,P...", "Rising percentages; after the last, the version is current",
                 Parsed(ParseSteps, [&](const std::vector<float>& steps) {
                   plan.mutable_steps()->Assign(steps.begin(), steps.end());
                 }));
  command.Option("--every", "D", "The least time at each step",
                 Into(plan, &v1::RolloutPlan::set_every_ms, ParseMillis));
  command.Option("--max-failure-rise", "P",
                 "How far its failure rate may be above the current version's (2%)",
                 Into(plan, &v1::RolloutPlan::set_max_failure_rise_millionths, ParseMillionths));
  command.Option("--min-sample", "N", "Attempts that it needs at each step (20)",
                 Into(plan, &v1::RolloutPlan::set_min_sample, kParseMinSample));
  command.checks.emplace_back([&]() -> Result<> {
    if (!plan.steps().empty() && plan.every_ms() > 0) return {};
    return Fail(Code::kInvalid,
                "give the steps and a time above 0 for each, as in --steps 5,25,100 --every 10m");
  });
  return command;
}

Command RolloutPauseCommand() {
  Command command{.name = "pause",
                  .summary = "Hold a rollout at its step; it can still be withdrawn",
                  .examples = "muster rollout pause ci"};
  DeclareChange(command, ChangeRolloutRequest::CHANGE_PAUSE);
  return command;
}

Command RolloutResumeCommand() {
  Command command{.name = "resume",
                  .summary = "Let a paused rollout go on",
                  .examples = "muster rollout resume ci"};
  DeclareChange(command, ChangeRolloutRequest::CHANGE_RESUME);
  return command;
}

Command RolloutUndoCommand() {
  Command command{.name = "undo",
                  .summary = "End the ramp or rollout, and undo a change of the current version",
                  .examples = "muster rollout undo ci"};
  DeclareChange(command, ChangeRolloutRequest::CHANGE_UNDO);
  return command;
}

Command RolloutForgetCommand() {
  Command command{.name = "forget",
                  .summary = "Drop a version that is not routed to, and has no workers",
                  .examples = R"(muster rollout forget ci v1
muster rollout forget ci v1 --force            though jobs are pinned to it)"};
  ChangeRolloutRequest& request =
      DeclareChange(command, ChangeRolloutRequest::CHANGE_FORGET).request;
  command.Argument("VERSION", kVersionHelp, Into(*request.mutable_version(), ParseVersion));
  return command;
}

// With its versions and history, which a list of all leaves out.
Result<v1::Deployment> GetDeployment(Client& client, const std::string& name) {
  v1::ListDeploymentsRequest request;
  request.set_name(name);
  MUSTER_ASSIGN(const v1::ListDeploymentsResponse found, client.ListDeployments(request));
  if (found.deployments().empty()) return Fail(Code::kNotFound, "there is no deployment {}", name);
  return found.deployments(0);
}

Result<int> Status(const Context& context, const std::string& name) {
  Client client = Connect(context);
  if (!name.empty()) {
    MUSTER_ASSIGN(const v1::Deployment deployment, GetDeployment(client, name));
    return context.Answer(DeploymentJson(deployment), DescribeDeployment(deployment, WallNow()));
  }
  MUSTER_ASSIGN(v1::ListDeploymentsResponse all, client.ListDeployments({}));
  if (context.json) {
    for (v1::Deployment& listed : *all.mutable_deployments()) {
      Result<v1::Deployment> whole = GetDeployment(client, listed.name());
      // One that is not found has lost its last worker or job since it was listed.
      if (!whole && whole.error().code == Code::kNotFound) continue;
      MUSTER_ASSIGN(listed, std::move(whole));
    }
  }
  Listing listing(context, DeploymentHeadings());
  MUSTER_TRY(listing.PrintPage(all.deployments(), DeploymentJson, DeploymentRow));
  return listing.Finish("no deployments; `muster worker --deployment NAME:VERSION` makes one");
}

Command RolloutStatusCommand() {
  Command command{.name = "status",
                  .summary = "Show where work goes, how each version fares, and what changed",
                  .examples = R"(muster rollout status
muster rollout status ci
muster rollout status ci --json | jq -r '.versions[] | select(.status == "drained").name')"};
  command.OptionalArgument("DEPLOYMENT", "Without it, a line for each",
                           Into(command.Runs(Status), ParseDeployment));
  return command;
}

}  // namespace

Command RolloutCommand() {
  Command group{.name = "rollout",
                .summary = "Move work to a new version of the workers, and back",
                .examples = R"(muster worker --deployment ci:v2
muster rollout start ci v2 --steps 5,25,100 --every 10m
muster rollout status ci
muster rollout undo ci)"};
  for (const auto make :
       {RolloutStatusCommand, RolloutStartCommand, RolloutPauseCommand, RolloutResumeCommand,
        RolloutCurrentCommand, RolloutRampCommand, RolloutUndoCommand, RolloutForgetCommand}) {
    group.Add(make());
  }
  return group;
}

}  // namespace muster::cli
