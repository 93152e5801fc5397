#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/serving.h"
#include "client/host.h"
#include "client/sleep.h"
#include "client/target.h"
#include "muster/client.h"
#include "worker/account.h"

namespace muster::cli {
namespace {

constexpr Duration kReadinessPoll = std::chrono::milliseconds(100);

struct UpArguments {
  server::Options server;
  WorkerFlags worker;
};

// The server is spelled out, so that the environment cannot send the worker elsewhere.
Endpoint OwnEndpoint(const Context& context, const server::Server& server,
                     const server::Options& options) {
  const Endpoint& given = context.endpoint;
  const std::string authority = client::AuthorityOf(given);
  Endpoint own{
      .server = (options.tls_cert.empty() ? "grpc://" : "grpcs://") + server.grpc_address(),
      .token = server.token(),
      .tls_ca = authority.empty() ? options.tls_cert : authority,
      .partition = given.partition.empty() ? "default" : given.partition,
      .tls_client_cert = client::ClientCertificateOf(given),
      .tls_client_key = client::ClientKeyOf(given)};
  if (!options.tls_client_ca.empty() && own.tls_client_cert.empty() && own.tls_client_key.empty()) {
    own.tls_client_cert = options.tls_cert;
    own.tls_client_key = options.tls_key;
  }
  return own;
}

// What the server keeps outside its home, which a sandbox must not show either.
std::vector<std::filesystem::path> SecretsOf(const server::Options& server) {
  std::vector<std::filesystem::path> secrets = {server.tls_key, server.blobs};
  if (!server.store.starts_with("sqlite:")) return secrets;
  const std::string database = server.store.substr(server.store.find(':') + 1);
  for (const char* suffix : {"", "-wal", "-shm"}) secrets.emplace_back(database + suffix);
  return secrets;
}

// `muster disable` outlasts a restart, after which nothing would run, with no word why.
void RemarkIfDisabled(const std::stop_token& stop, const WorkerOptions& worker) {
  Client client({.endpoint = worker.endpoint, .stop = stop});
  v1::ListWorkersRequest request;
  request.set_name(worker.name);
  while (SleepUnlessStopped(kReadinessPoll, stop)) {
    const Result<v1::ListWorkersResponse> found = client.ListWorkers(request);
    if (!found) return;
    if (found->workers().empty() || !found->workers(0).connected()) continue;
    if (found->workers(0).state() == v1::WORKER_STATE_DISABLED) {
      Remark("the worker {0} is disabled, and runs nothing until `muster enable {0}`", worker.name);
    }
    return;
  }
}

Result<int> Up(const Context& context, const UpArguments& arguments) {
  // Before the server says that it is ready.
  if (const std::string& run_as = arguments.worker.commands.run_as; !run_as.empty()) {
    MUSTER_TRY(worker::AccountToRunAs(run_as));
  }
  MUSTER_ASSIGN(const Serving serving, StartServer(context, arguments.server));
  const server::Server& server = *serving.server;
  WorkerOptions options = arguments.worker.options;
  options.endpoint = OwnEndpoint(context, server, arguments.server);
  // A name that lasts lets the next `muster up` take over this worker's place at once.
  if (options.name.empty()) options.name = HostName();
  worker::CommandOptions commands = arguments.worker.commands;
  commands.secrets = SecretsOf(arguments.server);
  commands.secret_variables = server::SecretVariablesOf(arguments.server);
  MUSTER_ASSIGN(const auto worker, worker::MakeCommandWorker(options, commands));
  Remark(R"(up at {}, with the worker {} and its data in {}

In another terminal, try:
  muster run -- echo hello
  muster submit --array 1-20 --wait -- sleep 0.{{task}}
  muster jobs
  muster ui      prints a link to the dashboard

Ctrl-C stops it. Queued jobs are kept for the next time.)",
         server.grpc_address(), worker->name(), HomeDirectory().string());
  const std::jthread remark(RemarkIfDisabled, options);
  return RunWorker(*worker);
}

}  // namespace

Command UpCommand() {
  Command command{.name = "up",
                  .summary = "Run a server, and one worker sized to this machine",
                  .examples = R"(muster up
muster up --cpu 4 --mem 8Gi                       leave the rest of the machine alone
muster up --queues queues.yaml --run-as builds    share it between teams; needs root
MUSTER_HOME=/srv/muster muster up                 keep the data there)"};
  UpArguments& arguments = command.Runs(Up);
  DeclareServerFlags(command, arguments.server);
  DeclareWorkerFlags(command, arguments.worker);
  DeclareLogFlag(command);
  return command;
}

}  // namespace muster::cli
