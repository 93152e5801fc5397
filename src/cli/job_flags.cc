#include "cli/job_flags.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <utility>

#include "base/file.h"
#include "base/limits.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/files/upload.h"
#include "cli/formats/line_reader.h"
#include "client/glob.h"

namespace muster::cli {
namespace {

using v1::Resources;
using v1::SubmitRequest;
using v1::TaskSpec;

constexpr auto kParseRetries = ParseBetween<std::uint32_t, 0, kMaxRetries>;
constexpr auto kParsePriority = ParseBetween<std::int32_t, std::numeric_limits<std::int32_t>::min(),
                                             std::numeric_limits<std::int32_t>::max()>;

const char* FromEnvironment(const std::string& name) { return std::getenv(name.c_str()); }

// The API takes 0 for no limit, so "now or never" is its shortest time.
Result<std::int64_t> ParseStartWithin(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t millis, ParseMillis(text));
  return std::max<std::int64_t>(millis, 1);
}

// "K=V", or "K" for the value that it has here.
Result<std::string> ParseVariable(std::string_view text) {
  if (text.empty() || text.starts_with('=')) {
    return Fail(Code::kInvalid, "'{}' is not NAME or NAME=VALUE", text);
  }
  if (text.contains('=')) return std::string(text);
  const char* value = FromEnvironment(std::string(text));
  if (value == nullptr) return Fail(Code::kInvalid, "{0} is not set here; write {0}=VALUE", text);
  return fmt::format("{}={}", text, value);
}

Result<bool> ParseSpread(std::string_view text) {
  if (text == "node" || text == "host") return true;
  return Fail(Code::kInvalid, "a gang cannot be spread by '{}'; write node", text);
}

Result<std::string> ParseGlob(std::string_view text) {
  MUSTER_TRY(CheckGlob(text));
  return std::string(text);
}

void DeclareWork(Command& command, JobFlags& flags) {
  command.words = &flags.argv;
  command.Option("--array", "A-B", "One task for each number, which replaces {task}",
                 Into(flags.array, ParseRange));
  command.Option("--each-line", "FILE", "One task for each line, which replaces {line}; - is stdin",
                 Into(flags.each_line, ParseRaw));
  command.Switch("-0,--null", "NUL bytes separate those lines", flags.nul_separated);
  command.Option("--handler", "NAME", "Call a worker program's handler, instead of a command",
                 Into(flags.handler, ParseLabel));
  command.Option("--payload", "P", "What to pass to the handler", Into(flags.payload, ParseRaw));
  command.Option("--env", "K[=V]", "Set a variable, or pass on yours; repeatable",
                 Parsed(ParseVariable, [&](const auto& entry) { flags.command.add_env(entry); }));
  command.Option("--cwd", "DIR", "Where to run (here)",
                 Into(*flags.command.mutable_cwd(), ParseRaw));
  command.Option("--max-output", "BYTES", "How much of each of stdout and stderr to keep (64Mi)",
                 Into(flags.command, &v1::Command::set_max_output_bytes, ParseOutputCap));
}

void DeclareFiles(Command& command, JobFlags& flags) {
  command.Option("--upload", "PATH", "Run in a scratch directory with a copy of this; repeatable",
                 Parsed(ParsePath, [&](const auto& path) { flags.uploads.push_back(path); }));
  command.Option("--fetch", "GLOB", "Run in a scratch directory, and bring these back; repeatable",
                 Parsed(ParseGlob, [&](const auto& glob) { flags.command.add_fetch(glob); }));
  command.Switch("--network", "Allow it the network on a worker that has --sandbox",
                 [&] { flags.command.set_network(true); });
}

void DeclareScheduling(Command& command, SubmitRequest& job) {
  command.Option("-n,--name", "NAME", "A name to use in place of the job's id",
                 Into(*job.mutable_name(), ParseJobName));
  command.Option("-q,--queue", "QUEUE",
                 "The queue to ask for (MUSTER_QUEUE); placement rules decide",
                 Into(*job.mutable_queue(), ParseName));
  command.Option("--priority", "N", "Higher goes first (0)",
                 Into(job, &SubmitRequest::set_priority, kParsePriority));
  command.Option("--key", "K", "A repeat with the same key returns the first job",
                 Into(*job.mutable_key(), ParseLabel));
  command.Option("--tag", "K=V", "A tag to find the job by; repeatable",
                 IntoMap(*job.mutable_tags(), ParsePair));
  command.Option("--after", "JOB", "Start only once that job has succeeded; repeatable",
                 Parsed(ParseName, [&](const auto& other) { job.add_after(other); }));
  command.Option("--in", "D", "Start no sooner than this",
                 Into(job, &SubmitRequest::set_delay_ms, ParseMillis));
  command.Option("--start-within", "D",
                 "Fail the tasks that have not started by then; 0 is now or never",
                 Into(job, &SubmitRequest::set_start_within_ms, ParseStartWithin));
}

void DeclarePlacement(Command& command, JobFlags& flags) {
  // Each is made at its first use, since a job that has one differs from a job that has none.
  const auto constraints = [&] { return flags.job.mutable_spec()->mutable_constraints(); };
  const auto gang = [&] { return flags.job.mutable_gang(); };
  command.Option("--size", "NAME", "Workers of this size first, then those that name none",
                 Parsed(ParseLabel, [=](const auto& size) { constraints()->set_size(size); }));
  command.Option("--where", "K=V|V2",
                 "Only workers whose label K has one of these values; repeatable",
                 Parsed(ParseWhere, [=](const auto& label) {
                   (*constraints()->mutable_where())[label.first] = label.second;
                 }));
  command.Switch("--exclusive", "Take a whole worker, with all its GPUs",
                 [=] { constraints()->set_exclusive(true); });
  command.Option("--gang", "N", "N tasks that start together, and stop and retry together",
                 Into(flags.gang, ParseBetween<std::uint32_t, 1, kMaxGangMembers>));
  command.Option("--spread", "node", "Put no two members of the gang on one node",
                 Parsed(ParseSpread, [=](bool spread) { gang()->set_spread(spread); }));
  command.Option("--same", "LABEL", "Keep the gang on workers that agree in this label",
                 Parsed(ParseLabel, [=](const auto& label) { gang()->set_same(label); }));
}

void DeclareRouting(Command& command, v1::Routing& routing) {
  command.Option("--deployment", "NAME[:VERSION]",
                 "Only this deployment's workers: those it routes to, or this version's",
                 Parsed(ParseTarget, [&](const Target& target) {
                   routing.set_deployment(target.deployment);
                   routing.clear_version();
                   if (!target.version.empty()) routing.set_version(target.version);
                 }));
  command.Option("--route", "KEY", "What a ramp goes by; may have {line} and {task} (JOB:TASK)",
                 Parsed(ParseRoute, [&](const auto& key) { routing.set_route(key); }));
  command.Switch("--pin", "Keep the job, its retries and its dependants on its first version",
                 [&] { routing.set_pin(true); });
}

void DeclareLimits(Command& command, TaskSpec& spec) {
  Resources& needs = *spec.mutable_resources();
  command.Option("--cpu", "N", "CPUs for each task, such as 4 or 0.5 (1)",
                 Into(needs, &Resources::set_cpu_millis, ParseTaskCpu));
  command.Option("--mem", "BYTES", "Memory reserved for each task, and its limit, such as 2G",
                 Into(needs, &Resources::set_memory_bytes, ParseTaskMemory));
  command.Option("--gpu", "N", "GPUs for each task: whole cards, or a part of one such as 0.25",
                 Into(needs, &Resources::set_gpu_millis, ParseGpuMillis));
  command.Option("--resource", "NAME=N", "Anything else that each task needs; repeatable",
                 IntoMap(*needs.mutable_named(), ParseResource));
  command.Option("--time", "D", "The longest that one attempt may run, such as 90s or 1h30m",
                 Into(spec, &TaskSpec::set_time_limit_ms, ParsePositiveMillis));
  command.Option("--grace", "D", "The time between SIGTERM and SIGKILL (10s)",
                 Into(spec, &TaskSpec::set_grace_ms, ParseMillis));
  command.Option("--retries", "N", "Further attempts after a task fails (0)",
                 Into(spec, &TaskSpec::set_retries, kParseRetries));
  command.Option("--backoff", "D", "The wait before the first retry, which then doubles (1s)",
                 Into(spec, &TaskSpec::set_backoff_ms, ParseMillis));
  command.Option("--lost-retries", "N", "Further attempts after a task's worker is lost (5)",
                 Into(spec, &TaskSpec::set_lost_retries, kParseRetries));
  command.Switch("--once", "Never start a task twice, even if its worker is lost",
                 [&] { spec.set_once(true); });
}

bool IsSweep(const JobFlags& flags) { return flags.array || flags.each_line; }
bool IsStaged(const JobFlags& flags) {
  return !flags.uploads.empty() || !flags.command.fetch().empty();
}

// Either could be meant, so neither is refused.
std::optional<std::string> PlaceholderWarning(const JobFlags& flags) {
  const auto has = [&](std::string_view text) {
    return std::ranges::any_of(flags.argv, [&](const auto& word) { return word.contains(text); });
  };
  if (flags.each_line && has("{}") && !has("{line}")) {
    return "{} is passed on as it is; write {line} for each line";
  }
  if (flags.array && has("{line}")) {
    return "{line} is passed on as it is, since --array has no lines; write {task} for the number";
  }
  if (flags.gang && has("{task}")) {
    return "{task} is passed on as it is, since a gang is not a sweep; read $MUSTER_RANK";
  }
  return std::nullopt;
}

// A placeholder that stays would give every task one key, and so one side of any ramp.
std::optional<std::string> RouteWarning(const JobFlags& flags) {
  const std::string& key = flags.job.routing().route();
  if (flags.each_line && key.contains("{}") && !key.contains("{line}")) {
    return "{} stays as it is in --route; write {line} for each line";
  }
  if (flags.array && key.contains("{line}")) {
    return "{line} stays as it is in --route, since --array has no lines; write {task}";
  }
  if (!IsSweep(flags) && (key.contains("{line}") || key.contains("{task}"))) {
    return "nothing is replaced in --route, since the job is not a sweep";
  }
  return std::nullopt;
}

Result<v1::Command> CommandOf(const JobFlags& flags) {
  v1::Command command = flags.command;
  command.mutable_argv()->Assign(flags.argv.begin(), flags.argv.end());
  command.set_sweep(IsSweep(flags));
  if (IsStaged(flags)) return command;
  std::error_code error;
  command.set_cwd(command.cwd().empty() ? std::filesystem::current_path(error).string()
                                        : std::filesystem::absolute(command.cwd(), error).string());
  if (!error) return command;
  return Fail(Code::kInvalid, "cannot find the current directory ({}); give an absolute --cwd",
              error.message());
}

Result<LineReader> OpenLines(const std::string& path, const JobFlags& flags) {
  Fd file;
  if (path == "-") {
    file = Fd(::dup(STDIN_FILENO));
  } else {
    MUSTER_ASSIGN(file, OpenFile(path, O_RDONLY));
  }
  return LineReader(std::move(file),
                    {.name = path == "-" ? "standard input" : path,
                     .nul_separated = flags.nul_separated,
                     .max_bytes = flags.handler.empty() ? kMaxLineBytes : kMaxPayloadBytes});
}

Result<v1::SubmitResponse> Send(Client& client, const JobFlags& flags,
                                const std::optional<Upload>& upload) {
  SubmitRequest job = flags.job;
  if (const char* queue = FromEnvironment("MUSTER_QUEUE");
      queue != nullptr && job.queue().empty()) {
    job.set_queue(queue);
  }
  job.mutable_routing()->set_sweep(IsSweep(flags));
  if (flags.gang) *job.mutable_gang() = flags.job.gang();
  if (!job.members().empty()) {
    job.clear_spec();
    for (v1::Members& members : *job.mutable_members()) {
      if (upload) members.mutable_spec()->mutable_command()->set_upload(upload->tree());
    }
    return client.Submit(std::move(job));
  }
  MUSTER_ASSIGN(*job.mutable_spec(), SpecOf(flags));
  if (upload) job.mutable_spec()->mutable_command()->set_upload(upload->tree());
  if (flags.payload) {
    for (std::uint32_t i = 0; i < flags.gang.value_or(1); ++i) job.add_inputs(*flags.payload);
  } else if (flags.gang) {
    job.set_count(*flags.gang);
  }
  if (flags.array) {
    job.set_first_task(flags.array->first);
    job.set_count(flags.array->count);
  }
  if (!flags.each_line) return client.Submit(std::move(job));
  MUSTER_ASSIGN(LineReader lines, OpenLines(*flags.each_line, flags));
  Result<v1::SubmitResponse> response = client.SubmitStream(std::move(job), lines);
  if (const auto padded = lines.first_padded_line(); response && padded) {
    response->add_warnings(fmt::format("line {} ends in a space or tab, which is kept", *padded));
  }
  return response;
}

}  // namespace

void DeclareJobFlags(Command& command, JobFlags& flags) {
  DeclareWork(command, flags);
  DeclareFiles(command, flags);
  DeclareScheduling(command, flags.job);
  DeclareLimits(command, *flags.job.mutable_spec());
  DeclarePlacement(command, flags);
  DeclareRouting(command, *flags.job.mutable_routing());
}

Result<> CheckTogether(const JobFlags& flags) {
  const bool is_handler = !flags.handler.empty();
  const TaskSpec& spec = flags.job.spec();
  const std::initializer_list<std::pair<bool, const char*>> mistakes = {
      {!is_handler && flags.argv.empty() && flags.job.members().empty(),
       "give a command after --, or --handler"},
      {is_handler && !flags.argv.empty(), "give a command or --handler, not both"},
      {is_handler && (IsStaged(flags) || flags.command.network()),
       "--upload, --fetch and --network are for commands, not for --handler"},
      {IsStaged(flags) && !flags.command.cwd().empty(),
       "with --upload or --fetch the command runs in a scratch directory, so leave out --cwd"},
      {is_handler && flags.command.ByteSizeLong() > 0,
       "--env, --cwd and --max-output are for commands, not for --handler"},
      {flags.payload && !is_handler, "--payload needs --handler"},
      {flags.array && flags.each_line, "give --array or --each-line, not both"},
      {flags.payload && IsSweep(flags),
       "--payload makes one task, so it does not go with --array or --each-line"},
      {flags.gang && IsSweep(flags),
       "a gang is not a sweep, so it does not go with --array or --each-line"},
      {flags.job.has_gang() && !flags.gang, "--spread and --same need --gang"},
      {flags.payload && !flags.job.members().empty(),
       "--payload does not go with members; use --gang"},
      {flags.nul_separated && !flags.each_line, "-0 needs --each-line"},
      {spec.once() && (spec.retries() > 0 || spec.lost_retries() > 0),
       "--once forbids a second start, so it does not go with --retries or --lost-retries"},
  };
  for (const auto& [made, advice] : mistakes) {
    if (made) return Fail(Code::kInvalid, advice);
  }
  return {};
}

Result<TaskSpec> SpecOf(const JobFlags& flags) {
  TaskSpec spec = flags.job.spec();
  if (flags.handler.empty()) {
    MUSTER_ASSIGN(*spec.mutable_command(), CommandOf(flags));
  } else {
    spec.set_handler(flags.handler);
  }
  return spec;
}

Result<v1::SubmitResponse> SubmitJob(Client& client, Courier& courier, const JobFlags& flags) {
  std::optional<Upload> upload;
  if (!flags.uploads.empty()) {
    MUSTER_ASSIGN(upload, Upload::Send(courier, flags.uploads));
  }
  MUSTER_ASSIGN(v1::SubmitResponse response, Send(client, flags, upload));
  // There is a job now, so whatever goes wrong, the caller must learn its id.
  const Result<> kept = upload && !response.existing() ? upload->SendMissing(courier) : Result<>();
  if (!kept && kept.error().code != Code::kCancelled) {
    response.add_warnings("the server may lack some of the job's files: " + kept.error().message);
  }
  if (const auto warning = PlaceholderWarning(flags)) response.add_warnings(*warning);
  if (const auto warning = RouteWarning(flags)) response.add_warnings(*warning);
  for (const std::string& warning : response.warnings()) Remark("warning: {}", warning);
  if (response.existing()) {
    Remark("job {} already has this key, so nothing was added", response.job());
  }
  return response;
}

}  // namespace muster::cli
