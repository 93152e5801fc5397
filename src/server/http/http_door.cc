#include "server/http/http_door.h"

#include <optional>
#include <thread>
#include <utility>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/ssl/ssl_stream.hpp>

namespace muster::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::use_awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

// A connection that breaks one of these, or HTTP's rules, is closed.
constexpr auto kRequestTimeout = 30s;
constexpr std::uint32_t kMaxHeaderBytes = 16 * 1024;
constexpr std::uint64_t kMaxBodyBytes = 1024;
// Such as for want of descriptors.
constexpr auto kRestAfterFailedAccept = 100ms;

// A client may show no certificate, since probes have none. One that it does show must be good.
void VerifyClients(asio::ssl::context& context, const std::string& authorities) {
  context.add_certificate_authority(asio::buffer(authorities));
  context.set_verify_mode(asio::ssl::verify_peer);
  // Without one, OpenSSL fails every client that tries to resume a session.
  constexpr unsigned char kSessionContext = 1;
  SSL_CTX_set_session_id_context(context.native_handle(), &kSessionContext, sizeof kSessionContext);
}

class BeastDoor final : public HttpDoor {
 public:
  // Throws boost::system::system_error.
  BeastDoor(const ListenAddress& address, const TlsIdentity& tls, Route route)
      : route_(std::move(route)),
        acceptor_(io_, tcp::endpoint(asio::ip::make_address(address.ip), address.port)),
        port_(acceptor_.local_endpoint().port()) {
    if (tls.enabled()) {
      tls_.emplace(asio::ssl::context::tls_server);
      tls_->use_certificate_chain(asio::buffer(tls.certificates));
      tls_->use_private_key(asio::buffer(tls.key), asio::ssl::context::pem);
      if (!tls.client_authorities.empty()) VerifyClients(*tls_, tls.client_authorities);
    }
    asio::co_spawn(io_, Accept(), asio::detached);
    thread_ = std::jthread([this] { io_.run(); });
  }

  ~BeastDoor() override { io_.stop(); }

  [[nodiscard]] std::uint16_t port() const override { return port_; }

 private:
  asio::awaitable<void> Accept() {
    while (true) {
      boost::system::error_code error;
      tcp::socket socket =
          co_await acceptor_.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {
        asio::steady_timer rest(io_, kRestAfterFailedAccept);
        co_await rest.async_wait(use_awaitable);
      } else {
        asio::co_spawn(io_, Greet(beast::tcp_stream(std::move(socket))), asio::detached);
      }
    }
  }

  asio::awaitable<void> Greet(beast::tcp_stream plain) {
    if (!tls_) co_return co_await Serve(&plain);
    plain.expires_after(kRequestTimeout);
    beast::ssl_stream<beast::tcp_stream> secure(std::move(plain), *tls_);
    co_await secure.async_handshake(asio::ssl::stream_base::server, use_awaitable);
    co_await Serve(&secure);
  }

  template <typename Stream>
  asio::awaitable<void> Serve(Stream* stream) {
    beast::flat_buffer buffer;
    for (bool keep_alive = true; keep_alive;) {
      http::request_parser<http::string_body> parser;
      parser.header_limit(kMaxHeaderBytes);
      parser.body_limit(kMaxBodyBytes);
      beast::get_lowest_layer(*stream).expires_after(kRequestTimeout);
      co_await http::async_read(*stream, buffer, parser, use_awaitable);
      const http::response<http::string_body> response = Answer(parser.get());
      keep_alive = response.keep_alive();
      co_await http::async_write(*stream, response, use_awaitable);
    }
  }

  [[nodiscard]] http::response<http::string_body> Answer(
      const http::request<http::string_body>& request) const {
    const std::string_view target = request.target();
    const bool is_read =
        request.method() == http::verb::get || request.method() == http::verb::head;
    HttpResponse answer = is_read ? route_(target.substr(0, target.find('?')))
                                  : HttpResponse{.status = 405, .body = "use GET\n"};
    http::response<http::string_body> response(http::int_to_status(answer.status),
                                               request.version(), std::move(answer.body));
    response.set(http::field::content_type, "text/plain; charset=utf-8");
    if (!is_read) response.set(http::field::allow, "GET, HEAD");
    response.keep_alive(request.keep_alive());
    response.prepare_payload();
    if (request.method() == http::verb::head) response.body().clear();
    return response;
  }

  const Route route_;
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_;
  const std::uint16_t port_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpDoor>> HttpDoor::Open(const ListenAddress& address,
                                                 const TlsIdentity& tls, Route route) {
  try {
    return std::make_unique<BeastDoor>(address, tls, std::move(route));
  } catch (const boost::system::system_error& error) {
    return Fail(Code::kConflict, "cannot listen on {} ({}); choose another --http",
                address.ToString(), error.code().message());
  }
}

}  // namespace muster::server
