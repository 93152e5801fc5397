#include "muster/endpoint.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <ranges>
#include <vector>

#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/limits.h"
#include "client/target.h"
#include "client/text.h"

namespace muster {
namespace {

std::string OrEnvironment(const std::string& given, const char* variable) {
  if (!given.empty()) return given;
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace

std::filesystem::path HomeDirectory() {
  using std::filesystem::path;
  if (const path home = OrEnvironment("", "MUSTER_HOME"); !home.empty()) return home;
  if (const path state = OrEnvironment("", "XDG_STATE_HOME"); !state.empty()) {
    return state / "muster";
  }
  return path(OrEnvironment("", "HOME")) / ".local/state/muster";
}

namespace client {
namespace {

constexpr std::string_view kUsualPort = "7420";
constexpr std::size_t kMaxTokenBytes = 4 * kKiB;

struct ServerFile {
  std::string grpc;
  std::string token;
};

Result<ServerFile> ReadServerFile() {
  const std::filesystem::path path = HomeDirectory() / "server.json";
  const Result<std::string> text = ReadFile(path);
  if (!text && text.error().code == Code::kNotFound) {
    return Fail(Code::kUnavailable, "no server is known: {} does not exist", path.string());
  }
  if (!text) return std::unexpected(text.error());
  try {
    const auto json = nlohmann::json::parse(*text);
    return ServerFile{.grpc = json.at("grpc").get<std::string>(),
                      .token = json.at("token").get<std::string>()};
  } catch (const nlohmann::json::exception&) {
    return Fail(Code::kInvalid, "{} is damaged; restarting the server writes it again",
                path.string());
  }
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// gRPC aborts on metadata that is not printable ASCII.
Result<> CheckMetadata(std::string_view what, std::string_view value, std::size_t max_bytes) {
  if (value.size() <= max_bytes &&
      std::ranges::all_of(value, [](char c) { return c > ' ' && c <= '~'; })) {
    return {};
  }
  return Fail(Code::kInvalid, "the {} must be printable ASCII without spaces, at most {} bytes",
              what, max_bytes);
}

bool IsNumeric(int family, std::string_view host) {
  in6_addr parsed{};
  return ::inet_pton(family, std::string(host).c_str(), &parsed) == 1;
}

// The start of gRPC's URI for a host, or empty if it is not one.
std::string_view ResolverFor(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) {
    return IsNumeric(AF_INET6, host.substr(1, host.size() - 2)) ? "ipv6:" : "";
  }
  if (IsNumeric(AF_INET, host)) return "ipv4:";
  const bool is_name = !host.empty() && std::ranges::all_of(host, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_';
  });
  return is_name ? "dns:///" : "";
}

bool RemovePrefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

Result<Address> ParseAddress(std::string_view text) {
  Address address;
  std::string_view host = Trim(text);
  if (RemovePrefix(host, "grpcs://")) {
    address.scheme = Address::Scheme::kTls;
  } else if (RemovePrefix(host, "grpc://")) {
    address.scheme = Address::Scheme::kPlain;
  }
  std::string_view port = kUsualPort;
  if (const std::size_t colon = host.rfind(':');
      colon != std::string_view::npos && !host.ends_with(']')) {
    port = host.substr(colon + 1);
    host = host.substr(0, colon);
  }
  const std::string_view resolver = ResolverFor(host);
  if (resolver.empty() || ToNumber<std::uint16_t>(port).value_or(0) == 0) {
    return Fail(Code::kInvalid,
                "'{}' is not a server's address: write HOST:PORT, [IPV6]:PORT or grpcs://HOST:PORT",
                text);
  }
  address.host_and_port = fmt::format("{}:{}", host, port);
  address.uri = fmt::format("{}{}", resolver, address.host_and_port);
  return address;
}

std::string PartitionOf(const Endpoint& endpoint) {
  return OrEnvironment(endpoint.partition, "MUSTER_PARTITION");
}

std::string AuthorityOf(const Endpoint& endpoint) {
  return OrEnvironment(endpoint.tls_ca, "MUSTER_TLS_CA");
}

std::string ClientCertificateOf(const Endpoint& endpoint) {
  return OrEnvironment(endpoint.tls_client_cert, "MUSTER_TLS_CLIENT_CERT");
}

std::string ClientKeyOf(const Endpoint& endpoint) {
  return OrEnvironment(endpoint.tls_client_key, "MUSTER_TLS_CLIENT_KEY");
}

Result<std::vector<Target>> TargetsOf(const Endpoint& endpoint) {
  MUSTER_TRY(CheckMetadata("token", endpoint.token, kMaxTokenBytes));
  MUSTER_TRY(CheckMetadata("partition's name", endpoint.partition, kMaxNameBytes));
  if (endpoint.tls_client_cert.empty() != endpoint.tls_client_key.empty()) {
    return Fail(Code::kInvalid,
                "--tls-client-cert and --tls-client-key go together, as do MUSTER_TLS_CLIENT_CERT "
                "and MUSTER_TLS_CLIENT_KEY");
  }
  const bool has_files = !endpoint.tls_ca.empty() || !endpoint.tls_client_cert.empty();
  std::vector<Target> targets;
  for (const auto piece : std::views::split(endpoint.server, ',')) {
    MUSTER_ASSIGN(const Address address, ParseAddress({piece.begin(), piece.end()}));
    targets.push_back({.address = address,
                       .tls = address.scheme == Address::Scheme::kTls ||
                              (address.scheme == Address::Scheme::kUnstated && has_files),
                       .tls_ca = endpoint.tls_ca,
                       .tls_client_cert = endpoint.tls_client_cert,
                       .tls_client_key = endpoint.tls_client_key,
                       .token = endpoint.token,
                       .partition = endpoint.partition});
  }
  if (targets.empty()) return Fail(Code::kInvalid, "the server's address is empty");
  return targets;
}

Result<std::vector<Target>> Resolve(const Endpoint& endpoint) {
  Endpoint whole{.server = OrEnvironment(endpoint.server, "MUSTER_SERVER"),
                 .token = std::string(Trim(OrEnvironment(endpoint.token, "MUSTER_TOKEN"))),
                 .tls_ca = AuthorityOf(endpoint),
                 .partition = PartitionOf(endpoint),
                 .tls_client_cert = ClientCertificateOf(endpoint),
                 .tls_client_key = ClientKeyOf(endpoint)};
  if (whole.server.empty() || whole.token.empty()) {
    const Result<ServerFile> file = ReadServerFile();
    if (!file && whole.server.empty()) return std::unexpected(file.error());
    if (file && whole.server.empty()) whole.server = file->grpc;
    if (file && whole.token.empty()) whole.token = file->token;
  }
  if (whole.server.empty()) return Fail(Code::kInvalid, "server.json gives no address");
  return TargetsOf(whole);
}

std::vector<std::string> KnownTokens(const Endpoint& endpoint) {
  // Anything shorter is a placeholder, and would be found in innocent text.
  constexpr std::size_t kShortestUnusedToken = 16;
  const std::string in_file = ReadServerFile().value_or(ServerFile{}).token;
  std::vector<std::string> tokens;
  for (const std::string& text : {endpoint.token, OrEnvironment("", "MUSTER_TOKEN"), in_file}) {
    const std::string_view token = Trim(text);
    if (token.size() >= (tokens.empty() ? 1 : kShortestUnusedToken)) tokens.emplace_back(token);
  }
  return tokens;
}

}  // namespace client
}  // namespace muster
