#include "providers/kubernetes/https.h"

#include <charconv>
#include <future>
#include <limits>
#include <optional>
#include <thread>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/limits.h"
#include "providers/kubernetes/url.h"

namespace muster::providers::kubernetes {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace ssl = asio::ssl;
using asio::ip::tcp;
using boost::system::system_error;
using namespace std::chrono_literals;

constexpr auto kConnectTimeout = 10s;
// Of a body, or of one line of a stream.
constexpr std::size_t kMaxHeldBytes = 256 * kMiB;

// Within this file, failures are thrown.

ssl::context ContextFor(const Peer& peer) {
  ssl::context context(ssl::context::tls_client);
  SSL_CTX_set_min_proto_version(context.native_handle(), TLS1_2_VERSION);
  context.set_verify_mode(peer.skips_verification ? ssl::verify_none : ssl::verify_peer);
  if (peer.ca.empty()) {
    context.set_default_verify_paths();
  } else {
    context.add_certificate_authority(asio::buffer(peer.ca));
    // As for Kubernetes's own clients, the authority need not be a root.
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context.native_handle()),
                                X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (!peer.client_certificate.empty()) {
    // Or else an encrypted key would make OpenSSL ask at the terminal.
    context.set_password_callback([](auto...) { return std::string(); });
    context.use_certificate_chain(asio::buffer(peer.client_certificate));
    context.use_private_key(asio::buffer(peer.client_key), ssl::context::pem);
  }
  return context;
}

void ExpectName(SSL* session, std::string name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1) return;
  if (SSL_set1_host(session, name.c_str()) != 1) throw system_error(asio::error::invalid_argument);
  SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
}

// A look-up cannot be interrupted, so it has a thread that can be left behind.
tcp::resolver::results_type Resolve(const Url& url, const std::stop_token& stop) {
  std::packaged_task look_up([url] {
    asio::io_context io;
    return tcp::resolver(io).resolve(url.host, url.port, tcp::resolver::numeric_service);
  });
  auto found = look_up.get_future();
  std::thread(std::move(look_up)).detach();
  while (found.wait_for(20ms) != std::future_status::ready) {
    if (stop.stop_requested()) throw system_error(asio::error::operation_aborted);
  }
  return found.get();
}

// Takes the whole lines out of `text`. False if the reader has had enough.
bool HandOverLines(std::string& text, const std::function<bool(std::string_view)>& on_line) {
  std::size_t start = 0;
  for (std::size_t end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1) {
    if (!on_line(std::string_view(text).substr(start, end - start))) return false;
  }
  text.erase(0, start);
  return true;
}

class Connection {
 public:
  Connection(Peer peer, Url url, std::stop_token stop)
      : peer_(std::move(peer)),
        url_(std::move(url)),
        stop_(std::move(stop)),
        context_(ContextFor(peer_)),
        stream_(io_, context_),
        on_stop_(stop_, [this] { asio::post(io_, [this] { stream_.next_layer().close(); }); }) {
    const tcp::resolver::results_type addresses = Resolve(url_, stop_);
    // Or else a stop would only move it on to the next address.
    const auto goes_on = [&](const auto&...) { return !stop_.stop_requested(); };
    Await(kConnectTimeout,
          [&](Done done) { stream_.next_layer().async_connect(addresses, goes_on, done); });
    stream_.next_layer().socket().set_option(tcp::no_delay(true));
    ShakeHands();
  }

  [[nodiscard]] bool CanServe(const Peer& peer) const { return is_reusable_ && peer == peer_; }
  // Whether any of the answer to the last request came.
  [[nodiscard]] bool was_answered() const { return was_answered_; }

  Response Exchange(const std::string& token, const Request& request) {
    is_reusable_ = was_answered_ = false;
    Write(token, request);
    return Read(request);
  }

 private:
  // The handler of every operation.
  struct Done {
    beast::error_code* outcome;
    void operator()(beast::error_code error, const auto&...) const { *outcome = error; }
  };

  void Await(Duration patience, const auto& start) {
    if (stop_.stop_requested()) throw system_error(asio::error::operation_aborted);
    beast::error_code outcome;
    stream_.next_layer().expires_after(patience);
    start(Done{&outcome});
    io_.restart();
    io_.run();
    if (outcome) throw system_error(outcome);
  }

  void ShakeHands() {
    SSL* session = stream_.native_handle();
    ExpectName(session, peer_.certified_name.empty() ? url_.host : peer_.certified_name);
    try {
      Await(kConnectTimeout, [&](Done done) { stream_.async_handshake(stream_.client, done); });
    } catch (const system_error&) {
      const long verdict = SSL_get_verify_result(session);
      if (verdict == X509_V_OK || peer_.skips_verification) throw;
      throw std::runtime_error(fmt::format("its certificate is not trusted: {}",
                                           X509_verify_cert_error_string(verdict)));
    }
  }

  void Write(const std::string& token, const Request& request) {
    http::request<http::string_body> message;
    message.method_string(request.method);
    message.target(url_.path + request.target);
    message.set(http::field::host, url_.authority);
    message.set(http::field::user_agent, "muster");
    message.set(http::field::accept, "application/json");
    if (!token.empty()) message.set(http::field::authorization, "Bearer " + token);
    if (!request.body.empty()) message.set(http::field::content_type, request.content_type);
    message.body() = request.body;
    message.prepare_payload();
    Await(request.patience, [&](Done done) { http::async_write(stream_, message, done); });
  }

  Response Read(const Request& request) {
    http::response_parser<http::string_body> parser;
    parser.body_limit(request.on_line ? std::numeric_limits<std::uint64_t>::max() : kMaxHeldBytes);
    http::response<http::string_body>& message = parser.get();
    while (!parser.is_done()) {
      Await(request.patience,
            [&](Done done) { http::async_read_some(stream_, buffer_, parser, done); });
      was_answered_ = true;
      const bool is_stream = request.on_line && message.result() == http::status::ok;
      if (is_stream && !HandOverLines(message.body(), request.on_line)) break;
      if (message.body().size() > kMaxHeldBytes) throw system_error(http::error::body_limit);
    }
    is_reusable_ = parser.is_done() && parser.keep_alive();
    int seconds = 0;
    const auto retry_after = message[http::field::retry_after];
    std::from_chars(retry_after.data(), retry_after.data() + retry_after.size(), seconds);
    return {.status = static_cast<int>(message.result_int()),
            .retry_after = std::chrono::seconds(seconds),
            .body = std::move(message.body())};
  }

  const Peer peer_;
  const Url url_;
  const std::stop_token stop_;
  asio::io_context io_;
  ssl::context context_;
  ssl::stream<beast::tcp_stream> stream_;
  beast::flat_buffer buffer_;
  bool is_reusable_ = false;
  bool was_answered_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
};

// Boost's what() names its own source files.
std::string Explain(const std::exception& failure) {
  const auto* error = dynamic_cast<const system_error*>(&failure);
  return error == nullptr ? failure.what() : error->code().message();
}

class BeastHttps final : public Https {
 public:
  explicit BeastHttps(std::stop_token stop) : stop_(std::move(stop)) {}

  Result<Response> Send(const Peer& peer, const std::string& token,
                        const Request& request) override {
    if (connection_ && connection_->CanServe(peer)) {
      Result<Response> response = Exchange(peer, token, request);
      if (response || connection_->was_answered()) return response;
      // It had probably been closed for being idle.
      if (!Connect(peer)) return response;
    } else {
      MUSTER_TRY(Connect(peer));
    }
    return Exchange(peer, token, request);
  }

 private:
  Result<> Connect(const Peer& peer) try {
    const Result<Url> url = ParseHttpsUrl(peer.url);
    if (!url) return Fail(Code::kInternal, url.error().message);
    connection_.emplace(peer, *url, stop_);
    return {};
  } catch (const std::exception& failure) {
    return Fail(Code::kInternal, "no connection to {}: {}", peer.url, Explain(failure));
  }

  Result<Response> Exchange(const Peer& peer, const std::string& token,
                            const Request& request) try {
    return connection_->Exchange(token, request);
  } catch (const std::exception& failure) {
    return Fail(Code::kUnavailable, "no answer from {}: {}", peer.url, Explain(failure));
  }

  const std::stop_token stop_;
  std::optional<Connection> connection_;
};

}  // namespace

std::unique_ptr<Https> MakeHttps(std::stop_token stop) {
  return std::make_unique<BeastHttps>(std::move(stop));
}

}  // namespace muster::providers::kubernetes
