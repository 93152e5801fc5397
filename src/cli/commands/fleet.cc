#include <filesystem>
#include <functional>
#include <thread>

#include <absl/strings/match.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/words.h"
#include "cli/commands/commands.h"
#include "cli/formats/fleet_view.h"
#include "cli/formats/values.h"
#include "cli/input.h"
#include "cli/listing.h"
#include "cli/queries.h"
#include "cli/signals.h"
#include "client/target.h"
#include "config/fleet_file.h"
#include "config/fleet_settings.h"

namespace muster::cli {
namespace {

constexpr const char* kFleetFileHelp = "A fleet file; - is stdin";
constexpr const char* kFleetHelp = "A name from `muster fleet list`";
constexpr Duration kFleetPoll = std::chrono::milliseconds(100);

struct FleetArguments {
  std::string path;
  std::string name;
  std::int64_t size = 0;
  bool wait = false;
};

// Where a file's relative paths start. For a pipe, that is where the user is.
Result<std::string> DirectoryOf(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool is_file = path != "-" && fs::is_regular_file(path, error);
  const fs::path directory =
      fs::canonical(is_file ? ("." / fs::path(path)).parent_path() : ".", error);
  if (!error) return directory.string();
  return Fail(Code::kInvalid, "cannot tell where {} is: {}", InputName(path), error.message());
}

Result<v1::ApplyFleetRequest> ReadFleetFile(const std::string& path) {
  v1::ApplyFleetRequest request;
  request.set_file_name(InputName(path));
  MUSTER_ASSIGN(*request.mutable_text(),
                ReadInput(path, kMaxMessageBytes - kFullMessageBytes, "a fleet file"));
  MUSTER_ASSIGN(*request.mutable_directory(), DirectoryOf(path));
  return request;
}

void ToWire(const core::Amount& amount, v1::Autoscale::Amount& wire) {
  wire.set_value(amount.value);
  wire.set_is_percent(amount.is_percent);
}

Result<v1::Fleet> FleetOf(const Context& context, const config::FleetFile& file) {
  const auto& [name, policy, made_from] = file.spec;
  MUSTER_ASSIGN(const auto settings, config::DecodeFleetSettings(made_from.settings));
  const std::string partition = file.partition.value_or(client::PartitionOf(context.endpoint));
  v1::Fleet fleet;
  fleet.set_name(name);
  fleet.set_partition(partition.empty() ? "default" : partition);
  fleet.set_scheduling(static_cast<v1::Scheduling>(policy.scheduling));
  fleet.set_provider(std::string(config::NameOf(settings.provider)));
  fleet.set_deployment(made_from.worker.target.deployment);
  fleet.set_version(made_from.worker.target.version);
  fleet.set_size(policy.size);
  if (policy.autoscale) {
    v1::Autoscale& scale = *fleet.mutable_autoscale();
    scale.set_min(policy.autoscale->min);
    scale.set_max(policy.autoscale->max);
    ToWire(policy.autoscale->min_idle, *scale.mutable_min_idle());
    ToWire(policy.autoscale->max_idle, *scale.mutable_max_idle());
  }
  return fleet;
}

Result<int> CheckFleet(const Context& context, const FleetArguments& arguments) {
  MUSTER_ASSIGN(const auto request, ReadFleetFile(arguments.path));
  const config::FleetFile file = config::ParseFleetFile(request.text(), request.directory());
  RemarkOnFile(arguments.path, file.warnings);
  if (!file.errors.empty()) return RefuseFile(context, arguments.path, file.errors);
  MUSTER_ASSIGN(const v1::Fleet fleet, FleetOf(context, file));
  return context.Answer(FleetFileJson(fleet), DescribeFleetFile(fleet));
}

bool HasItsSize(const v1::Fleet& fleet) {
  return fleet.idle() + fleet.busy() == fleet.desired() &&
         fleet.starting() + fleet.draining() + fleet.stopping() == 0;
}

bool IsUpToDate(const v1::Fleet& fleet) { return HasItsSize(fleet) && fleet.outdated() == 0; }

// It is kNotFound once the fleet has gone.
Result<v1::Fleet> Await(Context context, v1::Fleet fleet, bool (*is_done)(const v1::Fleet&)) {
  Spectator spectator;
  spectator.Watch("the change", "muster fleet list");
  context.endpoint.partition = fleet.partition();
  Client client = ConnectToWatch(context);
  v1::ListFleetsRequest request;
  request.set_name(fleet.name());
  const bool shows_progress = StderrIsTerminal();
  for (std::string problem = fleet.problem(); !is_done(fleet); problem = fleet.problem()) {
    if (shows_progress) ShowStatus(DescribeCounts(fleet));
    std::this_thread::sleep_for(kFleetPoll);
    const Result<v1::ListFleetsResponse> found = client.ListFleets(request);
    ShowStatus("");
    if (!found) return std::unexpected(found.error());
    if (found->fleets().empty()) return Fail(Code::kNotFound, "{} has gone", fleet.name());
    fleet = found->fleets(0);
    if (fleet.problem() != problem && !fleet.problem().empty()) {
      RemarkText(DescribeProblem(fleet, WallNow()));
    }
  }
  return fleet;
}

Result<int> ApplyFleet(const Context& context, const FleetArguments& arguments) {
  MUSTER_ASSIGN(const auto request, ReadFleetFile(arguments.path));
  // The server would refuse it too, but a status has no room for a long list of errors.
  const config::FleetFile file = config::ParseFleetFile(request.text(), request.directory());
  if (!file.errors.empty()) return RefuseFile(context, arguments.path, file.errors);
  if (const std::string& flag = context.endpoint.partition;
      !flag.empty() && !absl::EqualsIgnoreCase(flag, file.partition.value_or(flag))) {
    return Fail(Code::kInvalid, "--partition is {}, but {} names {}; leave out one", flag,
                request.file_name(), *file.partition);
  }
  MUSTER_ASSIGN(const v1::ApplyFleetResponse applied, Connect(context).ApplyFleet(request));
  for (const std::string& warning : applied.warnings()) Remark("warning: {}", warning);
  v1::Fleet fleet = applied.fleet();
  if (arguments.wait) {
    MUSTER_ASSIGN(fleet, Await(context, fleet, IsUpToDate));
  }
  const char* outcome = applied.created() ? "created" : applied.changed() ? "changed" : "unchanged";
  return context.Answer(FleetJson(fleet)
                            .Add("created", applied.created())
                            .Add("changed", applied.changed())
                            .Add("warnings", Json::Array(applied.warnings(), std::identity())),
                        fmt::format("{} is {}: {}", fleet.name(), outcome, DescribeCounts(fleet)));
}

Result<int> Scale(const Context& context, const FleetArguments& arguments) {
  v1::ScaleFleetRequest request;
  request.set_name(arguments.name);
  request.set_size(arguments.size);
  MUSTER_ASSIGN(v1::Fleet fleet, Connect(context).ScaleFleet(request));
  if (fleet.has_autoscale()) Remark("{} does not autoscale until its next apply", fleet.name());
  if (arguments.wait) {
    MUSTER_ASSIGN(fleet, Await(context, fleet, HasItsSize));
  }
  return context.Answer(FleetJson(fleet),
                        fmt::format("{} is scaled: {}", fleet.name(), DescribeCounts(fleet)));
}

Result<int> Delete(const Context& context, const FleetArguments& arguments) {
  v1::DeleteFleetRequest request;
  request.set_name(arguments.name);
  MUSTER_ASSIGN(v1::Fleet fleet, Connect(context).DeleteFleet(request));
  if (arguments.wait) {
    const auto is_revived = [](const v1::Fleet& latest) { return !latest.deleting(); };
    const Result<v1::Fleet> left = Await(context, fleet, is_revived);
    if (left) return Fail(Code::kConflict, "{} was applied again, so it stays", fleet.name());
    if (left.error().code != Code::kNotFound) return std::unexpected(left.error());
    for (const auto set : {&v1::Fleet::set_starting, &v1::Fleet::set_idle, &v1::Fleet::set_busy,
                           &v1::Fleet::set_draining, &v1::Fleet::set_stopping,
                           &v1::Fleet::set_outdated, &v1::Fleet::set_nodes}) {
      (fleet.*set)(0);
    }
  }
  std::string sentence = fleet.name() + " is deleted";
  if (const std::int64_t working = fleet.busy() + fleet.draining(); working > 0) {
    sentence += fmt::format(", and goes when the tasks on {} end", Counted(working, "worker"));
  }
  return context.Answer(FleetJson(fleet), sentence);
}

Result<int> ListFleets(const Context& context, const v1::ListFleetsRequest& request) {
  MUSTER_ASSIGN(const v1::ListFleetsResponse found, Connect(context).ListFleets(request));
  const WallTime now = WallNow();
  Listing listing(context, FleetHeadings());
  MUSTER_TRY(listing.PrintPage(found.fleets(), FleetJson,
                               [&](const v1::Fleet& fleet) { return FleetRow(fleet, now); }));
  for (const v1::Fleet& fleet : found.fleets()) {
    if (context.json || fleet.problem().empty()) continue;
    MUSTER_TRY(Print(DescribeProblem(fleet, now) + '\n'));
  }
  return listing.Finish("no fleets; `muster fleet apply FILE` makes one");
}

Command FleetCheckCommand() {
  Command command{.name = "check",
                  .summary = "Say what a file asks for, or list all of its errors; needs no server",
                  .examples = "muster fleet check fleet.yaml"};
  command.Argument("FILE", kFleetFileHelp, Into(command.Runs(CheckFleet).path, ParseRaw));
  return command;
}

Command FleetApplyCommand() {
  Command command{.name = "apply",
                  .summary = "Make a fleet, or change it; outdated workers are replaced in turn",
                  .examples = R"(muster fleet apply fleet.yaml
muster fleet apply fleet.yaml --wait
echo '{name: ci, autoscale: {max: 8}, provider: {process: {}}}' | muster fleet apply -)"};
  FleetArguments& arguments = command.Runs(ApplyFleet);
  command.Argument("FILE", kFleetFileHelp, Into(arguments.path, ParseRaw));
  command.Switch("--wait", "Return once it has its size, and no worker is outdated",
                 arguments.wait);
  return command;
}

Command FleetScaleCommand() {
  Command command{.name = "scale",
                  .summary = "Fix a fleet's size until its next apply; busy workers finish first",
                  .examples = R"(muster fleet scale ci 20
muster fleet scale ci 0 --wait)"};
  FleetArguments& arguments = command.Runs(Scale);
  command.Argument("FLEET", kFleetHelp, Into(arguments.name, ParseLabel));
  command.Argument("SIZE", "How many workers",
                   Into(arguments.size, ParseBetween<std::int64_t, 0, kMaxFleetSize>));
  command.Switch("--wait", "Return once it has that size", arguments.wait);
  return command;
}

Command FleetListCommand() {
  Command command{.name = "list",
                  .summary = "Show each fleet's workers, why it has that many, and any problem",
                  .examples = R"(muster fleet list
muster fleet list ci --json | jq .idle)"};
  command.OptionalArgument("FLEET", "Only this one",
                           Into(*command.Runs(ListFleets).mutable_name(), ParseLabel));
  return command;
}

Command FleetDeleteCommand() {
  Command command{.name = "delete",
                  .summary = "Retire all of a fleet's workers as their tasks end, and forget it",
                  .examples = "muster fleet delete ci --wait"};
  FleetArguments& arguments = command.Runs(Delete);
  command.Argument("FLEET", kFleetHelp, Into(arguments.name, ParseLabel));
  command.Switch("--wait", "Return once its last worker has gone", arguments.wait);
  return command;
}

}  // namespace

Command FleetCommand() {
  Command group{.name = "fleet",
                .summary = "Have the server start workers on demand, update them and stop them",
                .examples = R"(muster fleet apply fleet.yaml
muster fleet list
muster fleet scale ci 20
muster fleet delete ci

A fleet file:
  name: ci
  worker: {cpu: 1, mem: 1Gi}
  autoscale: {max: 8}                    # or size: 4
  provider: {process: {}}                # or command, or kubernetes)"};
  for (const auto make : {FleetApplyCommand, FleetListCommand, FleetScaleCommand,
                          FleetDeleteCommand, FleetCheckCommand}) {
    group.Add(make());
  }
  return group;
}

}  // namespace muster::cli
