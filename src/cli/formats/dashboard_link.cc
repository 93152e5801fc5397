#include "cli/formats/dashboard_link.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

namespace muster::cli {
namespace {

std::string PercentEncoded(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    const bool is_plain = absl::ascii_isalnum(byte) || std::string_view("-._~").contains(byte);
    text += is_plain ? std::string(1, byte) : fmt::format("%{:02X}", byte & 0xff);
  }
  return text;
}

std::string HostAndPort(std::string_view host, std::uint32_t port) {
  return fmt::format("{}:{}", host.contains(':') ? fmt::format("[{}]", host) : std::string(host),
                     port);
}

}  // namespace

std::string HostOf(std::string_view host_and_port) {
  const std::string_view host = host_and_port.substr(0, host_and_port.rfind(':'));
  return std::string(host.starts_with('[') ? host.substr(1, host.size() - 2) : host);
}

// A browser keeps the fragment to itself, so the secret reaches no proxy's log.
std::string DashboardLink(const v1::Ticket& ticket, std::string_view reached,
                          std::string_view partition) {
  const std::string_view host = ticket.http_host().empty() ? reached : ticket.http_host();
  return fmt::format("{}://{}/#ticket={}{}{}", ticket.https() ? "https" : "http",
                     HostAndPort(host, ticket.http_port()), PercentEncoded(ticket.secret()),
                     partition.empty() ? "" : "&partition=", PercentEncoded(partition));
}

std::string ForwardingCommand(const v1::Ticket& ticket, std::string_view machine) {
  return fmt::format("ssh -N -L {}:{} {}", ticket.http_port(),
                     HostAndPort(ticket.http_host(), ticket.http_port()), machine);
}

}  // namespace muster::cli
