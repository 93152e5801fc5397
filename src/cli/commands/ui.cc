#include <algorithm>
#include <cstdlib>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/dashboard_link.h"
#include "cli/formats/fields.h"
#include "cli/formats/values.h"
#include "cli/queries.h"
#include "client/connection.h"
#include "client/host.h"
#include "client/target.h"
#include "server/listen.h"

namespace muster::cli {
namespace {

using v1::CreateTicketRequest;

// A ticket may leave its host to the client, which must then know which of several it asked.
Result<client::Target> ChooseServer(const Endpoint& endpoint) {
  MUSTER_ASSIGN(const std::vector<client::Target> targets, client::Resolve(endpoint));
  if (targets.size() == 1) return targets.front();
  MUSTER_ASSIGN(const client::Connection connection, client::Connection::Open(endpoint));
  const auto chosen = std::ranges::find(targets, connection.address(), [](const auto& target) {
    return target.address.host_and_port;
  });
  return chosen == targets.end() ? targets.front() : *chosen;
}

void RemarkIfOutOfReach(const v1::Ticket& ticket, const std::string& reached) {
  if (ticket.http_host().empty() || !server::IsLoopback(ticket.http_host())) return;
  const bool is_here = server::IsLoopback(reached);
  // Someone who has logged in to the server's machine has their browser elsewhere too.
  if (is_here && std::getenv("SSH_CONNECTION") == nullptr) return;
  Remark(
      "the server takes HTTP only on its own machine. From another, forward the port first:\n  {}",
      ForwardingCommand(ticket, is_here ? HostName() : reached));
}

Result<int> Ui(const Context& context, const CreateTicketRequest& request) {
  MUSTER_ASSIGN(const client::Target target, ChooseServer(context.endpoint));
  const std::string& address = target.address.host_and_port;
  Context pinned = context;
  pinned.endpoint.server = (target.tls ? "grpcs://" : "grpc://") + address;
  Client client = Connect(pinned);
  // A ticket holds in every partition, so only the browser would find that this one is misspelled.
  if (!target.partition.empty()) MUSTER_TRY(client.GetOverview({}));
  MUSTER_ASSIGN(const v1::Ticket ticket, client.CreateTicket(request));
  const std::string reached = HostOf(address);
  const std::string link = DashboardLink(ticket, reached, target.partition);
  if (!context.json) Remark("this link signs in as you, and is good for ten minutes");
  RemarkIfOutOfReach(ticket, reached);
  return context.Answer(
      Json::Object({{"url", link}, {"expiry", Timestamp(ticket.expires_unix_ms())}}), link);
}

}  // namespace

Command UiCommand() {
  Command command{.name = "ui",
                  .summary = "Print a link that signs in to the dashboard",
                  .examples = R"sh(muster ui
xdg-open "$(muster ui)"
muster ui --for 30d     for a screen on the wall)sh"};
  command.Option("--for", "D", "How long the browser stays signed in; at most 90d (24h)",
                 Into(command.Runs(Ui), &CreateTicketRequest::set_pass_ms, ParsePositiveMillis));
  return command;
}

}  // namespace muster::cli
