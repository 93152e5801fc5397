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

TEST(Resolve, GoesRoundTheServersAndASchemeDecidesTls) {
  const Endpoint endpoint{
      .server = "a:1, grpc://b:2", .token = "t\n", .tls_ca = "ca.pem", .partition = "p"};
  EXPECT_EQ(Resolve(endpoint, 2)->address.host_and_port, "a:1");
  EXPECT_EQ(Resolve(endpoint, 2)->token, "t");
  EXPECT_TRUE(Resolve(endpoint, 2)->tls);
  EXPECT_FALSE(Resolve(endpoint, 3)->tls);
}

TEST(Resolve, RefusesMetadataThatWouldAbortGrpc) {
  EXPECT_FALSE(Resolve({.server = "a:1", .token = "t\xc3\xa9", .partition = "p"}, 0));
  EXPECT_FALSE(Resolve({.server = "a:1", .token = "t", .partition = "p\nq"}, 0));
}

}  // namespace
}  // namespace muster::client
