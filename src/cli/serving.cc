#include "cli/serving.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/signals.h"
#include "client/target.h"
#include "client/text.h"
#include "store/postgres/postgres_store.h"
#include "worker/process/runner.h"

namespace muster::cli {
namespace {

constexpr auto kParseWidth = ParseBetween<unsigned, 1, kMaxStageWidth>;

// The server checks these too, but there they would not count as wrong usage.
Result<Duration> ParseLease(std::string_view text) {
  MUSTER_ASSIGN(const Duration lease, ParseDuration(text));
  if (lease >= std::chrono::milliseconds(100)) return lease;
  return Fail(Code::kInvalid, "'{}' is too short; the least is 100ms", text);
}

Result<std::int64_t> ParseMaxReady(std::string_view text) {
  MUSTER_ASSIGN(const std::int64_t count, ParseCount(text));
  if (count == 0) return Fail(Code::kInvalid, "no task could ever run; the least is 1");
  return count;
}

Result<std::string> ParseStore(std::string_view text) {
  constexpr std::string_view kScheme = "sqlite:";
  if ((text.starts_with(kScheme) && text != kScheme) || store::postgres::IsUrl(text))
    return std::string(text);
  // It may hold a password, so it is not repeated.
  return Fail(
      Code::kInvalid,
      "give sqlite:PATH, such as sqlite:/srv/muster.db, or postgresql://USER@HOST/DATABASE");
}

Result<std::string> ParseBlobs(std::string_view text) {
  if (!text.contains("://") || text.starts_with("s3://")) return std::string(text);
  return Fail(Code::kInvalid, "'{}' is not a directory, or s3://BUCKET/PREFIX", text);
}

Result<std::string> ParseListenAddress(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && ToNumber<std::uint16_t>(text.substr(colon + 1))) {
    return ParseName(text);
  }
  return Fail(Code::kInvalid, "'{}' is not HOST:PORT, such as 127.0.0.1:7420", text);
}

Result<std::string> ParseAdvertised(std::string_view text) {
  if (text.starts_with("0.0.0.0:") || text.starts_with("[::]:") || text.starts_with(':') ||
      text.ends_with(":0"))
    return Fail(Code::kInvalid, "nobody can connect to '{}'; give this machine's name and the port",
                text);
  return ParseListenAddress(text);
}

Result<Duration> ParseSomeTime(std::string_view text) {
  MUSTER_ASSIGN(const Duration time, ParseDuration(text));
  if (time >= std::chrono::milliseconds(1)) return time;
  return Fail(Code::kInvalid, "'{}' is too short; the least is 1ms", text);
}

Result<bool> ParseIsJson(std::string_view text) {
  if (text == "text" || text == "json") return text == "json";
  return Fail(Code::kInvalid, "'{}' is not text or json", text);
}

void DeclareBuildFlags(Command& command, server::Options& options) {
  command.Option("--max-blobs", "BYTES", "Files of builds and uploads to keep; logs aside (20Gi)",
                 Into(options.max_blobs, ParseBytes));
  command.Option("--action-time", "D", "The timeout of a build action that states none (10m)",
                 Into(options.action_time, ParseSomeTime));
  command.Option("--max-action-time", "D", "The longest that one may state (24h)",
                 Into(options.max_action_time, ParseSomeTime));
  command.Option("--action-wait", "D", "How long one waits if no worker could run it (1m)",
                 Into(options.action_wait, ParseDuration));
}

void DeclareStagingFlags(Command& command, worker::CommandOptions& options) {
  command.Option("--work-dir", "DIR", "For tasks' files and their cache (in /var/tmp)",
                 Into(options.work_directory, ParseRaw));
  command.Option("--max-cache", "BYTES", "Tasks' files to keep there for later tasks (10Gi)",
                 Into(options.max_cache_bytes, ParseBytes));
  command.Option("--stall", "D", "A task whose files stop moving for this long goes elsewhere (1m)",
                 Into(options.stall, ParseSomeTime));
  command.Switch("--sandbox", "Run each task under bubblewrap, and take users' too",
                 options.sandbox);
  command.Option("--sandbox-mount", "PATH", "More that tasks there may read; repeatable",
                 Parsed(ParseRaw, [&](const std::string& path) {
                   options.sandbox_mounts.emplace_back(path);
                 }));
}

}  // namespace

void DeclareStoreFlag(Command& command, server::Options& options) {
  command.Option("--store", "URL", "sqlite:PATH or postgresql://... (muster.db in MUSTER_HOME)",
                 Into(options.store, ParseStore));
}

void DeclareBlobsFlag(Command& command, server::Options& options) {
  command.Option("--blobs", "DIR|URL", "For output and files; or s3://... (blobs in MUSTER_HOME)",
                 Into(options.blobs, ParseBlobs));
}

void DeclareServerFlags(Command& command, server::Options& options) {
  command.Option("--listen", "HOST:PORT", "For clients and workers (loopback, usually port 7420)",
                 Into(options.listen, ParseListenAddress));
  command.Option("--http", "HOST:PORT",
                 "For the dashboard, API and metrics (loopback, usually port 7421)",
                 Into(options.http, ParseListenAddress));
  DeclareStoreFlag(command, options);
  DeclareBlobsFlag(command, options);
  command.Option("--advertise", "HOST:PORT",
                 "Where other servers and fleets reach it (as --listen)",
                 Into(options.advertise, ParseAdvertised));
  command.Option("--takeover", "D", "How long a silent server keeps its partitions (3s)",
                 Into(options.takeover, ParseSomeTime));
  DeclareBuildFlags(command, options);
  command.Option("--queues", "FILE", "A queue file to apply now, and again on SIGHUP",
                 Into(options.queues, ParseRaw));
  command.Option("--lease", "D", "How long a silent worker keeps its tasks (30s)",
                 Into(options.lease, ParseLease));
  command.Option("--max-ready", "N", "Tasks ready to run in each queue; more wait on disk (1M)",
                 Into(options.max_ready, ParseMaxReady));
  command.Option("--max-arrivals", "N",
                 "Tasks waiting on disk in each queue; more are refused (10M)",
                 Into(options.max_arrivals, ParseCount));
  command.Option("--keep", "D", "How long finished jobs and their output are kept (7d)",
                 Into(options.keep, ParseDuration));
  command.Option("--label-default", "K=V",
                 "For workers that lack the label, and tasks that do not ask; repeatable",
                 IntoMap(options.label_defaults, ParsePair));
  command.Option("--reservation-delay", "D",
                 "How long a task finds no room before any is held for it (2s)",
                 Into(options.reservation_delay, ParseDuration));
  command.Option("--max-versions", "N", "Versions in each deployment; unused ones make room (100)",
                 Into(options.max_versions, ParseBetween<std::size_t, 1, 10'000>));
  command.Option("--tls-cert", "FILE", "The server's certificate chain, in PEM form",
                 Into(options.tls_cert, ParseRaw));
  command.Option("--tls-key", "FILE", "Its private key", Into(options.tls_key, ParseRaw));
  command.Option("--tls-client-ca", "FILE", "Require client certificates that these have signed",
                 Into(options.tls_client_ca, ParseRaw));
  command.Switch("--insecure", "Allow listening beyond loopback without TLS", options.insecure);
  command.checks.emplace_back([&]() -> Result<> {
    if (options.tls_cert.empty() == options.tls_key.empty()) return {};
    return Fail(Code::kInvalid, "--tls-cert and --tls-key go together");
  });
}

void DeclareLogFlag(Command& command) {
  const auto is_json = std::make_shared<bool>(false);
  command.Option("--log-format", "text|json",
                 "Of its log on stderr; json is an object a line (text)",
                 Parsed(ParseIsJson, [is_json](bool json) { *is_json = json; }));
  // Last of the checks, so that wrong usage is still told in words.
  command.checks.emplace_back([is_json]() -> Result<> {
    if (*is_json) {
      UseJsonLogs();
      SendRemarksToLog();
    }
    return {};
  });
}

Error AsOwnFault(Error error) {
  if (error.code == Code::kUnavailable) error.code = Code::kInternal;
  return error;
}

Result<Serving> StartServer(const Context& context, server::Options options) {
  BlockStopSignals();
  BlockHangups();
  process::RaiseOpenFileLimit();  // Each worker and each waiting client holds a socket.
  options.home = HomeDirectory();
  options.tls_ca = client::AuthorityOf(context.endpoint);
  auto started = server::Server::Start(options);
  if (!started) return std::unexpected(AsOwnFault(started.error()));
  std::unique_ptr<server::Server> server = *std::move(started);
  if (context.json) {
    MUSTER_TRY(Print(Json::Object({{"grpc", server->grpc_address()},
                                   {"http", server->http_address()},
                                   {"home", options.home.string()}})
                         .Line()));
  }
  std::jthread reloader = WatchHangups([&running = *server, has_file = !options.queues.empty()] {
    if (has_file) {
      running.ReloadQueues();
    } else {
      Log("SIGHUP: there is nothing to reload, since no --queues was given");
    }
  });
  return Serving{.server = std::move(server), .reloader = std::move(reloader)};
}

void DeclareWorkerFlags(Command& command, WorkerFlags& flags) {
  WorkerOptions& options = flags.options;
  command.Option("--name", "W", "The worker's name, unique in the pool",
                 Into(options.name, ParseLabel));
  command.Option("--node", "N", "The machine's name (the host's)", Into(options.node, ParseLabel));
  command.Option("--cpu", "N", "CPUs to offer (all that the machine has)",
                 Into(options.cpu_millis, ParseCpuMillis));
  command.Option("--mem", "BYTES", "Memory to offer (all that the machine has)",
                 Into(options.memory_bytes, ParseBytes));
  command.Option("--gpu", "N", "GPUs to offer (those that nvidia-smi lists)",
                 Into(options.gpus, ParseBetween<std::uint32_t, 0, kMaxGpus>));
  command.Option("--resource", "NAME=N", "Anything else to offer; repeatable",
                 IntoMap(options.resources, ParseResource));
  command.Option("--label", "K=V", "A fact about the worker; repeatable",
                 IntoMap(options.labels, ParsePair));
  command.Option("--size", "NAME", "The name of its shape, for tasks that ask for one",
                 Into(options.size, ParseLabel));
  command.Option("--generation", "G", "Of workers that fit equally well, the newest goes first",
                 Into(options.generation, ParseLabel));
  command.Option("--deployment", "NAME[:VERSION]",
                 "Take this deployment's tasks, as this version (default, unversioned)",
                 Parsed(ParseTarget, [&](const Target& target) {
                   options.deployment = target.deployment;
                   options.version = target.version;
                 }));
  command.Option("--address", "HOST",
                 "Where the rest of a gang reaches it (the IP that the server sees)",
                 Into(options.address, ParseLabel));
  command.Option("--prefetch", "N", "Tasks to hold ahead of free slots (follows their length)",
                 Into(options.prefetch, ParseBetween<std::uint32_t, 0, kMaxPrefetch>));
  command.Option("--fetch-width", "N", "Tasks being prepared at once (2)",
                 Into(options.fetch_width, kParseWidth));
  command.Option("--report-width", "N", "Tasks being reported at once (4)",
                 Into(options.report_width, kParseWidth));
  command.Option("--run-as", "USER",
                 "Run commands as this account, and take users' too; needs root",
                 Into(flags.commands.run_as, ParseName));
  command.Switch("--trust-users",
                 "Take users' commands, though they can read this account's tokens",
                 flags.commands.trust_users);
  command.Switch("--no-cgroups", "Do not use cgroups, even where they are delegated",
                 [&] { flags.commands.use_cgroups = false; });
  DeclareStagingFlags(command, flags.commands);
}

Result<int> RunWorker(Worker& worker) {
  const SignalWatcher watcher([&](int /*signal*/, int count) {
    if (count == 1) {
      Remark("draining: running tasks will finish first. A second Ctrl-C or SIGTERM stops them.");
      worker.Drain();
    } else {
      Remark("stopping: running tasks go back to their queues");
      worker.Stop();
    }
  });
  MUSTER_TRY(worker.Run());
  return kExitDone;
}

}  // namespace muster::cli
