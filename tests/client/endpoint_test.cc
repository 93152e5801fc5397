#include <gtest/gtest.h>

#include "client/target.h"

namespace muster::client {
namespace {

TEST(Address, OnlyNamesGoToDns) {
  EXPECT_EQ(ParseAddress("127.0.0.1:9")->uri, "ipv4:127.0.0.1:9");
  EXPECT_EQ(ParseAddress("[::1]")->uri, "ipv6:[::1]:7420");
  EXPECT_EQ(ParseAddress(" grpcs://head.example.com ")->uri, "dns:///head.example.com:7420");
}

TEST(Address, RefusesWhatGrpcWouldMisread) {
  for (const char* text : {"", ":7420", "host:", "host:0", "host:65536", "host:x", "::1", "[x]:1",
                           "http://host:1", "unix:/socket", "a b:1", "host:1/path"}) {
    EXPECT_FALSE(ParseAddress(text)) << text;
  }
}

TEST(Resolve, KeepsTheOrderOfServersAndASchemeDecidesTls) {
  const std::vector<Target> targets =
      Resolve({.server = "a:1, grpc://b:2", .token = "t\n", .tls_ca = "ca.pem", .partition = "p"})
          .value();
  ASSERT_EQ(targets.size(), 2);
  EXPECT_EQ(targets[0].address.host_and_port, "a:1");
  EXPECT_EQ(targets[0].token, "t");
  EXPECT_TRUE(targets[0].tls);
  EXPECT_FALSE(targets[1].tls);
}

TEST(Resolve, RefusesMetadataThatWouldAbortGrpc) {
  EXPECT_FALSE(Resolve({.server = "a:1", .token = "t\xc3\xa9", .partition = "p"}));
  EXPECT_FALSE(Resolve({.server = "a:1", .token = "t", .partition = "p\nq"}));
}

}  // namespace
}  // namespace muster::client
