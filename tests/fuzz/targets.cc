#include "fuzz/targets.h"

#include <absl/strings/str_split.h>
#include <google/protobuf/text_format.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "cli/formats/values.h"
#include "client/glob.h"
#include "config/fleet_file.h"
#include "config/job_file.h"
#include "core/audit/audit.h"
#include "muster/v1/jobs.pb.h"
#include "reapi/storage/resource_name.h"
#include "server/http/json.h"
#include "server/http/target.h"
#include "server/workers/reports.h"
#include "simulate/workload.h"

namespace muster::fuzz {
namespace {

using namespace std::chrono_literals;

// Between the messages of a worker's stream.
constexpr std::string_view kThen = "\xff\xfe";

Result<> Holds(bool condition, std::string_view what) {
  if (condition) return {};
  return Fail(Code::kInternal, "it should be so that {}", what);
}

// A core with some work, which is audited after every step.
class Bench {
 public:
  Bench() {
    for (const std::int64_t cpu : {500, 1000}) {
      const core::Policy policy{.resources = {.cpu_millis = cpu}};
      std::ignore = core.Submit({.queue = "root.default", .groups = {{4, policy}}});
    }
  }

  Result<> Step() {
    now_ = {.mono = now_.mono + 1s, .wall = now_.wall + 1s};
    core.SetTime(now_);
    core.Step();
    core.TakeChanges();
    return core::Audit::Recount(core);
  }

 private:
  Now now_{.mono = MonoTime(1h), .wall = WallTime(1000h)};

 public:
  core::Core core{{}, {}, now_};
};

Result<bool> Quantities(std::string_view text) {
  bool is_accepted = false;
  for (const auto parse : {ParseCpuMillis, ParseBytes, ParseCount, ParseGpuMillis}) {
    const Result<std::int64_t> amount = parse(text);
    if (!amount) continue;
    is_accepted = true;
    MUSTER_TRY(Holds(*amount >= 0 && *amount <= kMaxQuantity, "an amount is in range"));
    MUSTER_TRY(Holds(ParseCpuMillis(FormatCpu(*amount)) == *amount, "CPUs are printed exactly"));
    MUSTER_TRY(Holds(ParseBytes(FormatBytes(*amount)).has_value(), "printed bytes can be read"));
  }
  return is_accepted;
}

Result<bool> Durations(std::string_view text) {
  const Result<Duration> duration = ParseDuration(text);
  if (!duration) return false;
  MUSTER_TRY(Holds(*duration >= 0s && *duration <= kMaxDuration, "a duration is in range"));
  MUSTER_ASSIGN(const Duration printed, ParseDuration(FormatDuration(*duration)));
  MUSTER_TRY(
      Holds(std::chrono::abs(printed - *duration) <= (*duration / 10) + 1ms, "it prints closely"));
  return true;
}

Result<bool> Selectors(std::string_view text) {
  if (const auto range = cli::ParseRange(text))
    MUSTER_TRY(Holds(range->count >= 1 && range->count <= kMaxTasksPerJob, "a range is a job"));
  if (const auto steps = cli::ParseSteps(text)) {
    MUSTER_TRY(Holds(std::ranges::is_sorted(*steps) && steps->front() > 0 && steps->back() <= 100,
                     "steps rise to 100"));
  }
  if (const auto where = cli::ParseWhere(text))
    MUSTER_TRY(Holds(!where->first.empty(), "a label has a key"));
  if (const auto resource = cli::ParseResource(text))
    MUSTER_TRY(Holds(resource->second >= 0, "a resource is not negative"));
  if (const auto target = cli::ParseTarget(text))
    MUSTER_TRY(Holds(text.starts_with(target->deployment), "a deployment comes first"));
  if (const std::vector<std::string> glob = {std::string(text)}; CheckGlob(text)) {
    MUSTER_TRY(Holds(!text.starts_with('/') && !text.contains("/../"), "a glob stays inside"));
    const Globs globs(glob);
    MUSTER_TRY(Holds(!globs.Cover("a") || globs.Cover("a/b.xml"), "a directory is covered whole"));
  }
  const Result<cli::Selector> selector = cli::ParseSelector(text);
  MUSTER_TRY(Holds(!selector || text.starts_with(selector->job), "a job comes first"));
  return selector.has_value();
}

Result<bool> ResourceNames(std::string_view text) {
  Result<reapi::Resource> resource = reapi::ParseReadName(text);
  if (!resource) resource = reapi::ParseWriteName(text);
  if (!resource) return false;
  MUSTER_TRY(
      Holds(blobs::BlobId::Parse(resource->id.ToString()) == resource->id, "an id is whole"));
  return true;
}

Result<> CheckFindings(const std::vector<config::Finding>& findings) {
  const auto is_useful = [](const config::Finding& it) {
    return it.line >= 1 && !it.message.empty();
  };
  return Holds(std::ranges::all_of(findings, is_useful), "an error has a line and a message");
}

Result<bool> QueueFiles(std::string_view text) {
  const config::QueueFile file = config::ParseQueueFile(text);
  MUSTER_TRY(CheckFindings(file.errors));
  MUSTER_TRY(Holds(file.errors.empty() || file.partitions.empty(), "a bad file gives no tree"));
  for (const config::QueueFile::Partition& partition : file.partitions) {
    Bench bench;
    bench.core.ApplyTree({.config = partition.tree, .revision = 1});
    std::ignore = bench.core.Place({.owner = {.user = "ann", .groups = {"dev"}}, .tags = {}});
    MUSTER_TRY(bench.Step());
  }
  return file.errors.empty();
}

Result<bool> FleetFiles(std::string_view text) {
  config::FleetFile file = config::ParseFleetFile(text, "/etc/fleets");
  MUSTER_TRY(CheckFindings(file.errors));
  if (!file.errors.empty()) return false;
  Bench bench;
  MUSTER_TRY(bench.core.ApplyFleet(std::move(file.spec)));
  MUSTER_TRY(bench.Step());
  return true;
}

Result<bool> JobFiles(std::string_view text) {
  const config::JobFile file = config::ParseJobFile(text, {{.name = "cpu", .is_for_members = true},
                                                           {.name = "once", .is_switch = true},
                                                           {.name = "env", .is_repeatable = true}});
  MUSTER_TRY(CheckFindings(file.errors));
  return file.errors.empty();
}

Result<bool> Sheets(std::string_view text) {
  const simulate::Sheet sheet{.name = "sheet.csv", .text = std::string(text)};
  return simulate::ReadWorkers(sheet) || simulate::ReadJobs(sheet);
}

Result<bool> HttpRequests(std::string_view text) {
  v1::SubmitRequest request;
  if (const Result<server::Target> target = server::Target::Parse(text)) {
    for (const auto& [name, value] : target->query)
      std::ignore = server::MergeParameter(name, value, request);
  } else if (!server::MergeJson(text, request)) {
    return false;
  }
  v1::SubmitRequest again;
  MUSTER_TRY(Holds(again.ParseFromString(request.SerializeAsString()), "it can be forwarded"));
  MUSTER_TRY(server::MergeJson(server::ToJson(request), again));
  return true;
}

// As the switchboard has it, a bad message ends its stream, and the worker opens another.
Result<bool> WorkerMessages(std::string_view bytes) {
  Bench bench;
  SessionId session{1};
  bool is_first = true;
  bool is_accepted = true;
  for (const absl::string_view part : absl::StrSplit(std::string(bytes), std::string(kThen))) {
    v1::WorkerMessage message;
    if (!message.ParseFromString(std::string(part))) return false;
    if (Result<core::Sync> sync = server::ReadSync(message, std::exchange(is_first, false))) {
      bench.core.OnSync(session, *std::move(sync));
    } else {
      bench.core.OnDisconnect(TakeNext(session));
      is_first = true;
      is_accepted = false;
    }
    MUSTER_TRY(bench.Step());
  }
  return is_accepted;
}

std::string StreamOf(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) {
    v1::WorkerMessage message;
    MUSTER_CHECK(google::protobuf::TextFormat::ParseFromString(text, &message));
    bytes.append(bytes.empty() ? "" : kThen).append(message.SerializeAsString());
  }
  return bytes;
}

std::string Example(const char* name) {
  return ReadFile(std::filesystem::path(MUSTER_CHECKOUT) / "examples" / name).value();
}

}  // namespace

const std::vector<Target>& Targets() {
  static const std::string kHash(64, 'a');
  static const std::vector<Target> kTargets = {
      {"quantities", Quantities, {"0.5", "500m", "512Mi", "4GB", "1e3", "1.5Ti", "1Pi"}},
      {"durations", Durations, {"500ms", "1h30m", "1.5h", "3650d", "0"}},
      {"selectors", Selectors, {"sweep:12", "1-100", "5,25,100", "k=a|b", "k=3", "**/[ab]*.xml"}},
      {"resource_names",
       ResourceNames,
       {"main/blobs/" + kHash + "/12", "uploads/u/compressed-blobs/zstd/" + kHash + "/12/more"}},
      {"queue_files",
       QueueFiles,
       {Example("queues.yaml"),
        "partitions: [{name: default, placementrules: [{name: user, create: true, parent: {name: "
        "fixed, value: a}, filter: {type: allow, users: ['a.*']}}], queues: [{name: root, queues: "
        "[{name: a, parent: true, childtemplate: &t {resources: {max: {vcore: 1}}}}]}]}]"}},
      {"fleet_files",
       FleetFiles,
       {Example("fleet.yaml"),
        "{name: k, size: 3, worker: {cpu: 2, gpu: 1, deployment: 'd:v1'}, provider: {kubernetes: "
        "{image: i, pod: {spec: {tolerations: [{key: a}]}}}}}",
        "{name: c, autoscale: {max: 9, min_idle: 10%, max_idle: 50%}, worker: {cpu: 1}, provider: "
        "{command: {start: [./up], stop: [./down]}}}"}},
      {"job_files",
       JobFiles,
       {"command: [echo, hi]\nonce: true\nenv: {A: b}\n",
        "members:\n- {count: 2, cpu: 1, command: [a]}\n"}},
      {"sheets", Sheets, {Example("workers.csv"), Example("tasks.csv")}},
      {"http_requests",
       HttpRequests,
       {R"({"name": "a", "tags": {"k": "v"}, "spec": {"command": {"argv": ["sh"]}, "retries": 2}})",
        "/v1/jobs?name=a%20b&tags.k=v&spec.once=true&priority=-1"}},
      {"worker_messages",
       WorkerMessages,
       {StreamOf({"sequence: 1 prefetch: 2 hello {name: 'w' incarnation: 1 connection: 1 "
                  "runs_commands: true takes_users: true capacity {cpu_millis: 2000} held: 9 "
                  "labels {key: 'os' value: 'linux'}}",
                  "sequence: 2 started: [1, 2] given_back: 4 prefetch: 1",
                  "sequence: 3 finished {attempt: 1 outcome {reason: REASON_EXIT exit_code: 1}}",
                  "sequence: 4 finished {attempt: 2 stopped: true} leaving: true"})}},
  };
  return kTargets;
}

}  // namespace muster::fuzz
