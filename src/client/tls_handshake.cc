#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/file.h"
#include "client/tls.h"

namespace muster::client {
namespace {

using Context = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

constexpr timeval kPatience{.tv_sec = 2, .tv_usec = 0};
// Its length, then its name. gRPC hangs up on a client that does not offer it.
constexpr std::array<unsigned char, 3> kHttp2 = {2, 'h', '2'};

// Empty if nothing answers.
Fd OpenSocket(const std::string& host, const std::string& port) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), port.c_str(), &wanted, &found) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> all(found, ::freeaddrinfo);
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    Fd socket(::socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    for (const int timeout : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      ::setsockopt(socket.get(), SOL_SOCKET, timeout, &kPatience, sizeof kPatience);
    }
    if (::connect(socket.get(), each->ai_addr, each->ai_addrlen) == 0) return socket;
  }
  return {};
}

// Empty if the files cannot be used. It sets `was_asked` if the server asks for a certificate.
Context MakeContext(const Target& target, bool& was_asked) {
  Context context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* const raw = context.get();
  SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_alpn_protos(raw, kHttp2.data(), kHttp2.size());
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return -1; });
  const auto note = [](SSL*, void* flag) {
    *static_cast<bool*>(flag) = true;
    return 1;
  };
  SSL_CTX_set_cert_cb(raw, note, &was_asked);
  const bool trusts = target.tls_ca.empty()
                          ? SSL_CTX_set_default_verify_paths(raw) == 1
                          : SSL_CTX_load_verify_file(raw, target.tls_ca.c_str()) == 1;
  const bool shows =
      target.tls_client_cert.empty() ||
      (SSL_CTX_use_certificate_chain_file(raw, target.tls_client_cert.c_str()) == 1 &&
       SSL_CTX_use_PrivateKey_file(raw, target.tls_client_key.c_str(), SSL_FILETYPE_PEM) == 1);
  if (!trusts || !shows) context.reset();
  return context;
}

// Shakes hands and waits for the server's first byte, since under TLS 1.3 its verdict comes only
// after the handshake. The bytes are carried by hand, because OpenSSL's writes can raise SIGPIPE.
bool IsBrokenOff(SSL* session, const Fd& socket) {
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(session);
  std::array<char, 4096> buffer{};
  while (true) {
    const int state = SSL_get_error(session, SSL_read(session, buffer.data(), 1));
    if (state != SSL_ERROR_WANT_READ) return state != SSL_ERROR_NONE;
    for (int size = 0;
         (size = BIO_read(SSL_get_wbio(session), buffer.data(), buffer.size())) > 0;) {
      ::send(socket.get(), buffer.data(), size, MSG_NOSIGNAL);
    }
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket.get(), buffer.data(), buffer.size(), 0));
    if (size <= 0) return size == 0 || errno == ECONNRESET;
    BIO_write(SSL_get_rbio(session), buffer.data(), static_cast<int>(size));
  }
}

std::string WhyDistrusted(long verdict, const std::string& host) {
  switch (verdict) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
      return fmt::format("is not for {}; reach it by a name that the certificate bears", host);
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
      return "has expired or is not valid yet; renew it, or check this machine's clock";
    default:
      return fmt::format(
          "is not trusted ({}); set --tls-ca or MUSTER_TLS_CA to the authority that signed it",
          X509_verify_cert_error_string(verdict));
  }
}

// The server does not say.
std::string WhyRefused(X509* certificate) {
  if (X509_cmp_current_time(X509_get0_notAfter(certificate)) < 0) return "has expired";
  if (X509_cmp_current_time(X509_get0_notBefore(certificate)) > 0) return "is not valid yet";
  if (X509_check_purpose(certificate, X509_PURPOSE_SSL_CLIENT, 0) != 1) {
    return "is not for clients (its extended key usage needs clientAuth)";
  }
  std::array<char, 256> issuer{};
  X509_NAME_oneline(X509_get_issuer_name(certificate), issuer.data(), issuer.size());
  return fmt::format("was signed by {}", issuer.data());
}

// What to say of the server, or nothing.
std::string FindRefusal(const Target& target) {
  const std::string& address = target.address.host_and_port;
  const std::size_t colon = address.rfind(':');
  std::string host =
      address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  const Fd socket = OpenSocket(host, address.substr(colon + 1));
  if (!socket) return "";
  bool was_asked = false;
  const Context context = MakeContext(target, was_asked);
  if (!context) return "";
  const std::unique_ptr<SSL, decltype(&SSL_free)> session(SSL_new(context.get()), SSL_free);
  SSL_set1_host(session.get(), host.c_str());
  if (target.address.uri.starts_with("dns:")) {
    SSL_ctrl(session.get(), SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
  }
  ERR_clear_error();
  if (!IsBrokenOff(session.get(), socket)) return "";

  if (const long verdict = SSL_get_verify_result(session.get()); verdict != X509_V_OK) {
    return "has a certificate that " + WhyDistrusted(verdict, host);
  }
  if (ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER) {
    return fmt::format("does not use TLS; name it as grpc://{}, or start it with --tls-cert",
                       address);
  }
  if (!was_asked) return "";
  if (target.tls_client_cert.empty()) {
    return "needs a client certificate; set --tls-client-cert and --tls-client-key, or "
           "MUSTER_TLS_CLIENT_CERT and MUSTER_TLS_CLIENT_KEY";
  }
  return fmt::format(
      "refused the certificate in {}, which {}; give --tls-client-cert a valid one from an "
      "authority in the server's --tls-client-ca",
      target.tls_client_cert, WhyRefused(SSL_CTX_get0_certificate(context.get())));
}

}  // namespace

Result<> CheckHandshake(const Target& target) {
  const std::string refusal = FindRefusal(target);
  ERR_clear_error();
  if (refusal.empty()) return {};
  return Fail(Code::kUnauthenticated, "the server at {} {}", target.address.host_and_port, refusal);
}

}  // namespace muster::client
