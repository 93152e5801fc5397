#include "http/client.h"

#include <algorithm>
#include <cctype>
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
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/limits.h"
#include "http/url.h"

namespace muster::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace wire = beast::http;
namespace ssl = asio::ssl;
using asio::ip::tcp;
using boost::system::system_error;
using namespace std::chrono_literals;

constexpr auto kConnectTimeout = 10s;
// Of a body, or of one line of a stream.
constexpr std::size_t kMaxHeldBytes = 256 * kMiB;
// Beast reads no more at a time than its buffer has room for.
constexpr std::size_t kBufferBytes = 64 * kKiB;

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
        context_(url_.has_tls ? ContextFor(peer_) : ssl::context(ssl::context::tls_client)),
        stream_(io_, context_),
        on_stop_(stop_, [this] { asio::post(io_, [this] { stream_.next_layer().close(); }); }) {
    const tcp::resolver::results_type addresses = Resolve(url_, stop_);
    // Or else a stop would only move it on to the next address.
    const auto goes_on = [&](const auto&...) { return !stop_.stop_requested(); };
    Await(kConnectTimeout,
          [&](Done done) { stream_.next_layer().async_connect(addresses, goes_on, done); });
    stream_.next_layer().socket().set_option(tcp::no_delay(true));
    if (url_.has_tls) ShakeHands();
    buffer_.reserve(kBufferBytes);
  }

  [[nodiscard]] bool CanServe(const Peer& peer) const { return is_reusable_ && peer == peer_; }
  // Whether any of the answer to the last request came.
  [[nodiscard]] bool was_answered() const { return was_answered_; }

  Response Exchange(const Request& request) {
    is_reusable_ = was_answered_ = false;
    try {
      Write(request);
    } catch (const system_error& failure) {
      // A server may refuse a request, and hang up, before it has all of the body.
      const bool has_hung_up = failure.code() == asio::error::broken_pipe ||
                               failure.code() == asio::error::connection_reset;
      if (!has_hung_up) throw;
    }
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

  // `start` is given the stream as well.
  void Transfer(Duration patience, const auto& start) {
    Await(patience, [&](Done done) {
      url_.has_tls ? start(stream_, done) : start(stream_.next_layer(), done);
    });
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

  void Write(const Request& request) {
    using Body = wire::span_body<const char>;
    wire::request<Body> message;
    message.method_string(request.method);
    message.target(url_.path + request.target);
    message.set(wire::field::host, url_.authority);
    message.set(wire::field::user_agent, "muster");
    for (const auto& [name, value] : request.headers) message.set(name, value);
    message.body() = {request.body.data(), request.body.size()};
    message.prepare_payload();
    for (wire::request_serializer<Body> serializer(message); !serializer.is_done();) {
      Transfer(request.patience,
               [&](auto& stream, Done done) { wire::async_write_some(stream, serializer, done); });
    }
  }

  Response Read(const Request& request) {
    wire::response_parser<wire::string_body> parser;
    parser.body_limit(request.on_line ? std::numeric_limits<std::uint64_t>::max() : kMaxHeldBytes);
    parser.skip(request.method == "HEAD");
    wire::response<wire::string_body>& message = parser.get();
    while (!parser.is_done()) {
      Transfer(request.patience, [&](auto& stream, Done done) {
        wire::async_read_some(stream, buffer_, parser, done);
      });
      was_answered_ = true;
      const bool is_stream = request.on_line && message.result() == wire::status::ok;
      if (is_stream && !HandOverLines(message.body(), request.on_line)) break;
      if (message.body().size() > kMaxHeldBytes) throw system_error(wire::error::body_limit);
    }
    is_reusable_ = parser.is_done() && parser.keep_alive();
    Response response{.status = static_cast<int>(message.result_int()),
                      .body = std::move(message.body())};
    for (const auto& field : message) {
      std::string name(field.name_string());
      std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
      response.headers.emplace(std::move(name), field.value());
    }
    return response;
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

class BeastClient final : public Client {
 public:
  explicit BeastClient(std::stop_token stop) : stop_(std::move(stop)) {}

  Result<Response> Send(const Peer& peer, const Request& request) override {
    if (connection_ && connection_->CanServe(peer)) {
      Result<Response> response = Exchange(peer, request);
      if (response || connection_->was_answered()) return response;
      // It had probably been closed for being idle.
      if (!Connect(peer)) return response;
    } else {
      MUSTER_TRY(Connect(peer));
    }
    return Exchange(peer, request);
  }

 private:
  Result<> Connect(const Peer& peer) try {
    const std::optional<Url> url = ParseUrl(peer.url);
    if (!url) return Fail(Code::kInternal, "the address {} is not a URL", peer.url);
    connection_.emplace(peer, *url, stop_);
    return {};
  } catch (const std::exception& failure) {
    return Fail(Code::kInternal, "no connection to {}: {}", peer.url, Explain(failure));
  }

  Result<Response> Exchange(const Peer& peer, const Request& request) try {
    return connection_->Exchange(request);
  } catch (const std::exception& failure) {
    return Fail(Code::kUnavailable, "no answer from {}: {}", peer.url, Explain(failure));
  }

  const std::stop_token stop_;
  std::optional<Connection> connection_;
};

}  // namespace

std::string Response::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::chrono::seconds Response::RetryAfter() const {
  const std::string text = Header("retry-after");
  int seconds = 0;
  std::from_chars(text.data(), text.data() + text.size(), seconds);
  return std::chrono::seconds(seconds);
}

std::unique_ptr<Client> MakeClient(std::stop_token stop) {
  return std::make_unique<BeastClient>(std::move(stop));
}

}  // namespace muster::http
