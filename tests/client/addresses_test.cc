#include "server/workers/addresses.h"

#include <gmock/gmock.h>

#include "client/host.h"

namespace muster::server {
namespace {

using testing::ElementsAre;

TEST(Addresses, AreTakenFromThePeerOfACall) {
  EXPECT_EQ(HostOfPeer("ipv4:192.0.2.7:40312"), "192.0.2.7");
  EXPECT_EQ(HostOfPeer("ipv6:%5B2001:db8::1%5D:40312"), "2001:db8::1");
  EXPECT_EQ(HostOfPeer("ipv6:[::1]:40312"), "::1");
  EXPECT_EQ(HostOfPeer("unix:/run/muster"), "");
}

TEST(Addresses, NameOneHostAndNoPort) {
  for (const char* good : {"", "node-1.example", "192.0.2.7", "2001:db8::1"}) {
    EXPECT_TRUE(CheckAddress(good)) << good;
  }
  for (const char* bad : {"node:7420", "a,b", "[::1]:80", "http://node", "a\n"}) {
    EXPECT_FALSE(CheckAddress(bad)) << bad;
  }
}

TEST(Addresses, LoopbackIsKeptOnlyWhileAllMembersShareTheMachine) {
  EXPECT_THAT(ReachableByAll({"127.0.0.1", "::1"}), ElementsAre("127.0.0.1", "::1"));
  EXPECT_THAT(ReachableByAll({"a.example", "b.example"}), ElementsAre("a.example", "b.example"));
  EXPECT_THAT(ReachableByAll({"127.0.0.1", "b.example", "localhost"}),
              ElementsAre(HostName(), "b.example", HostName()));
}

}  // namespace
}  // namespace muster::server
