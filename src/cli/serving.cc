#include "cli/serving.h"

#include <sys/resource.h>

#include "base/limits.h"
#include "base/units.h"
#include "cli/console.h"
#include "cli/formats/values.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

constexpr auto kParseWidth = ParseBetween<unsigned, 1, kMaxStageWidth>;

// Each worker and each waiting client holds a socket, and the usual soft limit is 1,024.
void RaiseOpenFileLimit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

void DeclareStoreFlag(Command& command, server::Options& options) {
  command.Option("--store", "sqlite:PATH", "Where jobs are stored (muster.db in MUSTER_HOME)",
                 Into(options.store, ParseRaw));
}

void DeclareServerFlags(Command& command, server::Options& options) {
  command.Option("--listen", "HOST:PORT", "For clients and workers (loopback, usually port 7420)",
                 Into(options.listen, ParseName));
  command.Option("--http", "HOST:PORT", "For /healthz and /readyz (loopback, usually port 7421)",
                 Into(options.http, ParseName));
  DeclareStoreFlag(command, options);
  command.Option("--blobs", "DIR", "Where output is kept (blobs in MUSTER_HOME)",
                 Into(options.blobs, ParseRaw));
  command.Option("--lease", "D", "How long a silent worker keeps its tasks (30s)",
                 Into(options.lease, ParseDuration));
  command.Option("--max-ready", "N", "Tasks ready to run in each queue; more wait on disk (1M)",
                 Into(options.max_ready, ParseCount));
  command.Option("--max-arrivals", "N",
                 "Tasks waiting on disk in each queue; more are refused (10M)",
                 Into(options.max_arrivals, ParseCount));
  command.Option("--keep", "D", "How long finished jobs and their output are kept (7d)",
                 Into(options.keep, ParseDuration));
  command.Option("--tls-cert", "FILE", "The server's certificate chain, in PEM form",
                 Into(options.tls_cert, ParseRaw));
  command.Option("--tls-key", "FILE", "Its private key", Into(options.tls_key, ParseRaw));
  command.Switch("--insecure", "Allow listening beyond loopback without TLS", options.insecure);
  command.checks.emplace_back([&]() -> Result<> {
    if (options.tls_cert.empty() == options.tls_key.empty()) return {};
    return Fail(Code::kInvalid, "--tls-cert and --tls-key go together");
  });
}

Result<std::unique_ptr<server::Server>> StartServer(const Context& context,
                                                    server::Options options) {
  BlockStopSignals();
  RaiseOpenFileLimit();
  options.home = HomeDirectory();
  MUSTER_ASSIGN(auto server, server::Server::Start(options));
  if (context.json) {
    MUSTER_TRY(Print(Json::Object({{"grpc", server->grpc_address()},
                                   {"http", server->http_address()},
                                   {"home", options.home.string()}})
                         .Line()));
  }
  return server;
}

void DeclareWorkerFlags(Command& command, WorkerFlags& flags) {
  WorkerOptions& options = flags.options;
  command.Option("--name", "W", "The worker's name, unique in the pool",
                 Into(options.name, ParseName));
  command.Option("--node", "N", "The machine's name (the host's)", Into(options.node, ParseName));
  command.Option("--cpu", "N", "CPUs to offer (all that the machine has)",
                 Into(options.cpu_millis, ParseCpuMillis));
  command.Option("--mem", "BYTES", "Memory to offer (all that the machine has)",
                 Into(options.memory_bytes, ParseBytes));
  command.Option("--resource", "NAME=N", "Anything else to offer; repeatable",
                 IntoMap(options.resources, ParseResource));
  command.Option("--label", "K=V", "A fact about the worker; repeatable",
                 IntoMap(options.labels, ParsePair));
  command.Option("--prefetch", "N", "Tasks to hold ahead of free slots (follows their length)",
                 Into(options.prefetch, ParseBetween<std::uint32_t, 0, kMaxPrefetch>));
  command.Option("--fetch-width", "N", "Tasks being prepared at once (2)",
                 Into(options.fetch_width, kParseWidth));
  command.Option("--report-width", "N", "Tasks being reported at once (4)",
                 Into(options.report_width, kParseWidth));
  command.Switch("--no-cgroups", "Do not use cgroups, even where they are delegated",
                 [&] { flags.commands.use_cgroups = false; });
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
