#include "server/fleets/directions.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>
#include <vector>

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

namespace muster::server {
namespace {

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

std::vector<Certificate> ReadCertificates(const std::string& pem) {
  const Bio input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  std::vector<Certificate> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();  // The end of the text counts as one.
  return certificates;
}

// Written anew rather than copied, since a file of certificates may hold a private key too.
std::string ToPem(const std::vector<Certificate>& certificates) {
  const Bio output(BIO_new(BIO_s_mem()), BIO_free);
  for (const Certificate& each : certificates) PEM_write_bio_X509(output.get(), each.get());
  std::string pem(BIO_ctrl_pending(output.get()), '\0');
  BIO_read(output.get(), pem.data(), static_cast<int>(pem.size()));
  return pem;
}

// Empty unless it is a host that can be dialled.
std::string HostOf(const GENERAL_NAME& name) {
  int type = 0;
  const auto* value = static_cast<const ASN1_STRING*>(GENERAL_NAME_get0_value(&name, &type));
  if (type != GEN_DNS && type != GEN_IPADD) return "";
  const std::string bytes(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                          ASN1_STRING_length(value));
  if (type == GEN_DNS) return bytes.contains('*') ? "" : bytes;
  std::array<char, INET6_ADDRSTRLEN> ip{};
  if (bytes.size() == sizeof(in_addr)) ::inet_ntop(AF_INET, bytes.data(), ip.data(), ip.size());
  if (bytes.size() == sizeof(in6_addr)) ::inet_ntop(AF_INET6, bytes.data(), ip.data(), ip.size());
  return ip.data();
}

std::vector<std::string> HostsOf(const X509& certificate) {
  const std::unique_ptr<GENERAL_NAMES, decltype(&GENERAL_NAMES_free)> names(
      static_cast<GENERAL_NAMES*>(
          X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  std::vector<std::string> hosts;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    std::string host = HostOf(*sk_GENERAL_NAME_value(names.get(), i));
    if (!host.empty()) hosts.push_back(std::move(host));
  }
  return hosts;
}

// That host if the certificate is good for it, and otherwise the most alike that it is good for.
std::string Certified(const std::string& host, X509& certificate) {
  const std::vector<std::string> hosts = HostsOf(certificate);
  if (hosts.empty() || std::ranges::count(hosts, host) > 0 ||
      X509_check_host(&certificate, host.data(), host.size(), 0, nullptr) == 1) {
    return host;
  }
  const auto alike = std::ranges::find(hosts, IsLoopback(host), IsLoopback);
  return alike == hosts.end() ? hosts.front() : *alike;
}

std::string OwnHostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), HOST_NAME_MAX);
  return name.data();
}

}  // namespace

Directions DirectionsTo(const ListenAddress& address, const TlsIdentity& tls,
                        const std::string& authority) {
  const std::vector<Certificate> chain = ReadCertificates(tls.certificates);
  const auto dial = [&](const std::string& host) {
    if (chain.empty()) return HostAndPort(host, address.port);
    return "grpcs://" + HostAndPort(Certified(host, *chain.front()), address.port);
  };
  Directions directions{.from_here = dial(address.IsEverywhere() ? kLoopback : address.ip),
                        .from_afar = dial(address.IsEverywhere() ? OwnHostName() : address.ip)};
  if (chain.empty()) return directions;
  if (!authority.empty()) {
    directions.tls_ca = ToPem(ReadCertificates(authority));
  } else if (X509_self_signed(chain.back().get(), 0) == 1) {
    directions.tls_ca = ToPem(chain);
  }
  return directions;
}

}  // namespace muster::server
