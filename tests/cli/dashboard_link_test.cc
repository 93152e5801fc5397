#include "cli/formats/dashboard_link.h"

#include <gtest/gtest.h>

namespace muster::cli {
namespace {

v1::Ticket TicketAt(const std::string& host) {
  v1::Ticket ticket;
  ticket.set_secret("a.b-c");
  ticket.set_http_host(host);
  ticket.set_http_port(7421);
  return ticket;
}

TEST(DashboardLink, TakesTheTicketsHostElseTheOneThatWasReached) {
  EXPECT_EQ(DashboardLink(TicketAt("127.0.0.1"), "head", ""),
            "http://127.0.0.1:7421/#ticket=a.b-c");
  EXPECT_EQ(DashboardLink(TicketAt(""), HostOf("head:7420"), ""), "http://head:7421/#ticket=a.b-c");
  EXPECT_EQ(DashboardLink(TicketAt(""), HostOf("[::1]:7420"), ""),
            "http://[::1]:7421/#ticket=a.b-c");
}

TEST(DashboardLink, HasTheSchemeAndAnEncodedPartition) {
  v1::Ticket ticket = TicketAt("head");
  ticket.set_https(true);
  EXPECT_EQ(DashboardLink(ticket, "", "r&d"), "https://head:7421/#ticket=a.b-c&partition=r%26d");
}

TEST(DashboardLink, ForwardingKeepsThePort) {
  EXPECT_EQ(ForwardingCommand(TicketAt("::1"), "head"), "ssh -N -L 7421:[::1]:7421 head");
}

}  // namespace
}  // namespace muster::cli
