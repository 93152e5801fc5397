#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/context.h"
#include "cli/formats/colour.h"
#include "cli/formats/values.h"
#include "cli/shell/complete.h"
#include "providers/local/minder.h"
#include "worker/process/runner.h"

namespace muster::cli {
namespace {

void AddUnder(const char* heading, Command& root, std::initializer_list<Command (*)()> commands) {
  for (const auto make : commands) root.Add(make()).heading = heading;
}

Command MakeRoot(Context& context) {
  Command root{
      .name = "muster",
      .summary = "Muster runs commands on a pool of machines, and loses none of them.",
      .examples = R"(muster up                                   start a server and a worker here
muster run -- make test                     run one command, with live output
muster submit -n zip --each-line files.txt -- gzip {line}
muster wait zip                             show progress, then the failures
muster why zip                              say what it is waiting for
muster run --help                           every command has examples)"};
  Endpoint& endpoint = context.endpoint;
  root.Switch("--json", "Print JSON, one object a line", context.json);
  root.Option("--server", "HOST:PORT", "The server, or several with commas (MUSTER_SERVER)",
              Into(endpoint.server, ParseRaw));
  root.Option("--token", "TOKEN", "The token to show it (MUSTER_TOKEN)",
              Into(endpoint.token, ParseRaw));
  root.Option("--tls-ca", "FILE", "Use TLS, and trust these certificates (MUSTER_TLS_CA)",
              Into(endpoint.tls_ca, ParseRaw));
  root.Option("--tls-client-cert", "FILE", "A certificate to show it (MUSTER_TLS_CLIENT_CERT)",
              Into(endpoint.tls_client_cert, ParseRaw));
  root.Option("--tls-client-key", "FILE", "Its private key (MUSTER_TLS_CLIENT_KEY)",
              Into(endpoint.tls_client_key, ParseRaw));
  root.Option("--partition", "PARTITION", "The partition (MUSTER_PARTITION, else default)",
              Into(endpoint.partition, ParseRaw));

  AddUnder("Work", root,
           {RunCommand, SubmitCommand, WaitCommand, JobsCommand, TasksCommand, ResultsCommand,
            LogsCommand, FetchCommand, WhyCommand, CancelCommand, RetryCommand});
  AddUnder("Watching", root, {TopCommand, EventsCommand, UiCommand});
  AddUnder("Sharing", root, {QueueCommand, UsageCommand, SimulateCommand, TokenCommand});
  AddUnder("Servers and workers", root,
           {UpCommand, ServerCommand, WorkerCommand, WorkersCommand, FleetCommand, RolloutCommand,
            DrainCommand, DisableCommand, EnableCommand, PartitionsCommand, BackupCommand,
            RestoreCommand, MigrateCommand, RepairCommand});
  AddUnder("Other", root, {HelpCommand, ManualCommand, CompletionCommand, VersionCommand});
  return root;
}

// For a flag that must count even when the rest cannot be parsed.
bool Mentions(std::span<const std::string> arguments, std::string_view flag) {
  return std::ranges::find(arguments, flag) < std::ranges::find(arguments, "--");
}

// Every account on the machine can read a command line, in /proc.
void BlankTokens(std::span<char*> arguments) {
  constexpr std::string_view kFlag = "--token";
  bool follows_flag = false;
  for (char* const argument : arguments) {
    const std::string_view word = argument;
    if (follows_flag) {
      std::ranges::fill_n(argument, std::ssize(word), '*');
      follows_flag = false;
    } else if (word == "--") {
      return;
    } else if (word == kFlag) {
      follows_flag = true;
    } else if (word.starts_with(kFlag) && word[kFlag.size()] == '=') {
      std::ranges::fill(argument + kFlag.size() + 1, argument + word.size(), '*');
    }
  }
}

int Main(std::vector<std::string> arguments) {
  const bool bare = arguments.empty();
  if (bare) arguments.emplace_back("--help");
  if (arguments.front() == "--version") arguments.front() = "version";
  Context context;
  const Command root = MakeRoot(context);
  context.root = &root;
  if (arguments.front() == "__complete") {
    return Print(Complete(context, std::span(arguments).subspan(1))) ? kExitDone : kExitFailed;
  }
  const bool wants_json = Mentions(arguments, "--json");
  if (!wants_json) AllowColour();
  const auto parsed = ParseCommandLine(root, arguments);
  if (!parsed) {
    context.json = wants_json;
    return context.Report(parsed.error(), kExitUsage);
  }
  if (const Help* help = std::get_if<Help>(&*parsed)) {
    std::ignore = (bare ? PrintToStderr : Print)(help->text);
    return bare ? kExitUsage : kExitDone;
  }
  const Command& command = *std::get<const Command*>(*parsed);
  const Result<int> code = command.action(context);
  return code ? *code : context.Report(code.error(), command.exit_code_on_error);
}

}  // namespace
}  // namespace muster::cli

int main(int argc, char** argv) {
  muster::process::ServeIfGuardian(argc, argv);
  muster::providers::ServeIfMinder(argc, argv);
  std::vector<std::string> arguments(argv + 1, argv + argc);
  muster::cli::BlankTokens({argv + 1, argv + argc});
  // A closed pipe becomes an error, so that `run` can still cancel its job.
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  // All output is flushed as it is written, and gRPC's threads are not worth waiting for.
  std::_Exit(muster::cli::Main(std::move(arguments)));
}
