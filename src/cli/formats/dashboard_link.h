#pragma once

#include <string>
#include <string_view>

#include "muster/v1/tokens.pb.h"

namespace muster::cli {

// "::1", of "[::1]:7420"
std::string HostOf(std::string_view host_and_port);

// The address that signs a browser in. `reached` is the host by which this client reached the
// server, and `partition` is empty if none was chosen.
std::string DashboardLink(const v1::Ticket& ticket, std::string_view reached,
                          std::string_view partition);

// For a ticket whose host is the server's loopback: the command that makes its link work elsewhere.
std::string ForwardingCommand(const v1::Ticket& ticket, std::string_view machine);

}  // namespace muster::cli
