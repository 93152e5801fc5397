#include "server/workers/addresses.h"

#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <optional>

#include <absl/strings/str_replace.h>

#include "base/file.h"
#include "client/host.h"
#include "server/api/validate.h"

namespace muster::server {
namespace {

bool IsLoopback(const std::string& host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

// This machine's address on the route to that one. Connecting a datagram socket sends nothing.
std::optional<std::string> OwnAddressFacing(const std::string& ip) {
  const addrinfo numeric{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(ip.c_str(), "1", &numeric, &found) != 0) return std::nullopt;
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> far(found, ::freeaddrinfo);
  const Fd probe(::socket(far->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_storage storage{};
  auto* near = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> text{};
  if (::connect(probe.get(), far->ai_addr, far->ai_addrlen) != 0 ||
      ::getsockname(probe.get(), near, &size) != 0 ||
      ::getnameinfo(near, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return std::nullopt;
  }
  return text.data();
}

}  // namespace

Result<> CheckAddress(std::string_view address) {
  MUSTER_TRY(CheckText("the worker's address", address));
  const bool has_port = std::ranges::count(address, ':') == 1;
  if (!has_port && address.find_first_of(" ,/[]") == std::string_view::npos) return {};
  return Fail(Code::kInvalid,
              "the address '{}' is not one host; give a name or an IP address, with no port",
              address);
}

std::string HostOfPeer(std::string_view peer) {
  if (!peer.starts_with("ipv4:") && !peer.starts_with("ipv6:")) return "";
  peer.remove_prefix(peer.find(':') + 1);
  const std::string host(peer.substr(0, peer.rfind(':')));
  return absl::StrReplaceAll(host, {{"%5B", ""}, {"%5D", ""}, {"%25", "%"}, {"[", ""}, {"]", ""}});
}

std::vector<std::string> ReachableByAll(std::vector<std::string> peers) {
  const auto elsewhere = std::ranges::find_if_not(peers, IsLoopback);
  if (elsewhere == peers.end() || std::ranges::none_of(peers, IsLoopback)) return peers;
  std::ranges::replace_if(peers, IsLoopback, OwnAddressFacing(*elsewhere).value_or(HostName()));
  return peers;
}

}  // namespace muster::server
