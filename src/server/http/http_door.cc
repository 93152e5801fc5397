#include "server/http/http_door.h"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>

#include <optional>
#include <thread>
#include <utility>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/status.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/chrono.h>

#include "base/clock.h"
#include "base/limits.h"

namespace muster::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = beast::http::request_parser<beast::http::string_body>;
using Next = HttpPart::Next;
using namespace std::chrono_literals;

// docs/limits.md lists these.
constexpr std::uint32_t kMaxHeadBytes = 16 * kKiB;
constexpr std::size_t kMaxBodyBytes = kMaxMessageBytes;
constexpr std::size_t kMaxBytesInHand = 128 * kMiB;  // Of the bodies of all calls under way.
constexpr rlim_t kMaxConnections = 10'000;
constexpr Duration kHeadTime = 30s;
constexpr Duration kBodyTime = 2min;
constexpr Duration kAnswerTime = 2min;
constexpr Duration kWriteTime = 5min;  // A person may be paging through a log.

constexpr Duration kLingerTime = 2s;
constexpr Duration kLongestSilence = 15s;           // In a stream of events, lest a proxy end it.
constexpr Duration kRestAfterFailedAccept = 100ms;  // Such as for want of descriptors.
constexpr std::size_t kReadBytes = 4 * kKiB;
constexpr int kMostUnsentBytes = 64 * kKiB;  // That the kernel holds for a stream.

// Nothing that is served may run a stranger's script, load from elsewhere, or be framed.
constexpr std::string_view kGuards =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n";

// Half of the descriptors stay for workers and the store.
std::int64_t MostConnections() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<std::int64_t>(std::min(kMaxConnections, limit.rlim_cur / 2));
}

// A client may show no certificate, since probes have none. One that it does show must be good.
void VerifyClients(asio::ssl::context& context, const std::string& authorities) {
  context.add_certificate_authority(asio::buffer(authorities));
  context.set_verify_mode(asio::ssl::verify_peer);
  // Without one, OpenSSL fails every client that tries to resume a session.
  constexpr unsigned char kSessionContext = 1;
  SSL_CTX_set_session_id_context(context.native_handle(), &kSessionContext, sizeof kSessionContext);
}

std::string Render(const HttpHead& head, std::string_view framing) {
  const std::string_view reason = obsolete_reason(beast::http::int_to_status(head.status));
  std::string text = fmt::format(
      "HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %T} GMT\r\nContent-Type: {}\r\n{}{}", head.status,
      reason, fmt::gmtime(std::time(nullptr)), head.type, framing, kGuards);
  for (const auto& [name, value] : head.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n";
}

HttpPart RefuseMalformed(const error_code& error) {
  const auto refuse = [](unsigned status, std::string message) {
    return Refuse({.code = Code::kInvalid, .message = std::move(message)}, status);
  };
  if (error == beast::http::error::header_limit)
    return refuse(431,
                  fmt::format("a request's head can have at most {} KiB", kMaxHeadBytes / kKiB));
  if (error == beast::http::error::body_limit) {
    return refuse(413, fmt::format("a request's body can have at most {} MiB; send it in parts",
                                   kMaxBodyBytes / kMiB));
  }
  return refuse(
      400, fmt::format("this is not HTTP/1.1 ({}); gRPC has a port of its own", error.message()));
}

// Lets other threads run a function on the door's, for as long as there is a door.
class Mailbox {
 public:
  explicit Mailbox(asio::io_context& io) : io_(&io) {}

  void Post(std::function<void()> function) {
    const std::scoped_lock lock(mutex_);
    if (io_ != nullptr) asio::post(*io_, std::move(function));
  }
  void Close() {
    const std::scoped_lock lock(mutex_);
    io_ = nullptr;
  }

 private:
  std::mutex mutex_;
  asio::io_context* io_;
};

// What all connections share.
struct Hall {
  HttpDoor::Planner planner;
  Traffic& traffic;
  std::optional<asio::ssl::context> tls;
  std::shared_ptr<Mailbox> mailbox;
  std::size_t bytes_in_hand = 0;
};

// Any failure of the socket is thrown, and closes it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Hall& hall, tcp::socket socket) : hall_(hall), socket_(std::move(socket)) {
    ++hall_.traffic.connections();
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { --hall_.traffic.connections(); }

  static awaitable<void> Run(std::shared_ptr<Connection> self) {
    co_await self->Greet();
    while (self->keeps_alive_) co_await self->ServeOne();
    co_await self->Linger();
  }

 private:
  void CloseAfter(Duration time) {
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](error_code error) {
      if (const auto self = weak.lock(); self && !error) std::ignore = self->socket_.close(error);
    });
  }

  awaitable<void> Greet() {
    socket_.set_option(tcp::no_delay(true));
    const tcp::endpoint peer = socket_.remote_endpoint();
    peer_ = fmt::format("{}:{}", peer.address().is_v4() ? "ipv4" : "ipv6",
                        HostAndPort(peer.address().to_string(), peer.port()));
    if (!hall_.tls) co_return;
    CloseAfter(kHeadTime);
    co_await tls_.emplace(socket_, *hall_.tls)
        .async_handshake(asio::ssl::stream_base::server, use_awaitable);
    has_certificate_ = SSL_get0_peer_certificate(tls_->native_handle()) != nullptr;
  }

  awaitable<void> Write(std::string bytes) {
    CloseAfter(kWriteTime);
    if (tls_) {
      co_await asio::async_write(*tls_, asio::buffer(bytes), use_awaitable);
    } else {
      co_await asio::async_write(socket_, asio::buffer(bytes), use_awaitable);
    }
    deadline_.cancel();
  }

  // Until the head is whole, or else the body. It returns what is wrong with them.
  awaitable<error_code> Read(Parser* parser, Duration time) {
    CloseAfter(time);
    const bool wants_body = parser->is_header_done();
    error_code error;
    while (wants_body ? !parser->is_done() : !parser->is_header_done()) {
      if (input_.size() > 0 && !error) {
        input_.consume(parser->put(input_.data(), error));
        if (error && error != beast::http::error::need_more) break;
        continue;
      }
      const asio::mutable_buffer room = input_.prepare(wants_body ? 16 * kReadBytes : kReadBytes);
      if (tls_) {
        input_.commit(co_await tls_->async_read_some(room, use_awaitable));
      } else {
        input_.commit(co_await socket_.async_read_some(room, use_awaitable));
      }
      error = {};
      if (input_.size() > kMaxHeadBytes + (16 * kReadBytes))
        co_return beast::http::error::header_limit;
    }
    deadline_.cancel();
    input_.shrink_to_fit();
    co_return error;
  }

  // To close on unread input would reset the connection, and the client might lose the answer.
  awaitable<void> Linger() {
    CloseAfter(kLingerTime);
    if (tls_) co_await tls_->async_shutdown(use_awaitable);
    socket_.shutdown(tcp::socket::shutdown_send);
    while (true) co_await socket_.async_read_some(input_.prepare(kReadBytes), use_awaitable);
  }

  HttpRequest RequestOf(const Parser::value_type& message) {
    is_head_ = message.method() == beast::http::verb::head;
    knows_chunks_ = message.version() > 10;
    keeps_alive_ = knows_chunks_ && message.keep_alive();
    HttpRequest request{.method = is_head_ ? "GET" : std::string(message.method_string()),
                        .target = message.target(),
                        .peer = peer_,
                        .has_certificate = has_certificate_};
    for (const auto& field : message)
      request.headers[absl::AsciiStrToLower(std::string(field.name_string()))] = field.value();
    return request;
  }

  awaitable<void> ServeOne() {
    Parser parser;
    parser.header_limit(kMaxHeadBytes);
    parser.body_limit(kMaxBodyBytes);
    route_ = "other";
    is_head_ = keeps_alive_ = false;
    if (const error_code error = co_await Read(&parser, kHeadTime))
      co_return co_await SendWhole(RefuseMalformed(error));

    HttpPlan plan = hall_.planner(RequestOf(parser.get()));
    route_ = plan.route;
    std::size_t bytes = parser.chunked() ? kMaxBodyBytes : parser.content_length().value_or(0);
    if (!plan.answer && bytes > kReadBytes && hall_.bytes_in_hand + bytes > kMaxBytesInHand) {
      plan.answer = Refuse({.code = Code::kExhausted,
                            .message = "too many large requests are under way; try again"});
    }
    if (plan.answer) {
      keeps_alive_ &= parser.is_done();
      co_return co_await SendWhole(*std::move(plan.answer));
    }
    hall_.bytes_in_hand += bytes;
    const absl::Cleanup give_back = [&] { hall_.bytes_in_hand -= bytes; };
    if (beast::iequals(parser.get()[beast::http::field::expect], "100-continue"))
      co_await Write("HTTP/1.1 100 Continue\r\n\r\n");
    if (const error_code error = co_await Read(&parser, kBodyTime)) {
      keeps_alive_ = false;
      co_return co_await SendWhole(RefuseMalformed(error));
    }
    hall_.bytes_in_hand -= bytes - parser.get().body().size();
    bytes = parser.get().body().size();
    const std::unique_ptr<Reply> reply = plan.serve(std::move(parser.get().body()), Waker());
    co_await Send(reply.get());
  }

  Reply::Wake Waker() {
    return [mailbox = hall_.mailbox, weak = weak_from_this()] {
      mailbox->Post([weak] {
        if (const auto self = weak.lock()) self->bell_.cancel();
      });
    };
  }

  // Nothing if that time passes first, or the client leaves.
  awaitable<std::optional<HttpPart>> Await(Reply* reply, Duration time) {
    bell_.expires_after(time);
    while (!has_left_) {
      if (std::optional<HttpPart> part = reply->Take()) co_return part;
      error_code rung;
      co_await bell_.async_wait(asio::redirect_error(use_awaitable, rung));
      if (!rung) break;
    }
    co_return std::nullopt;
  }

  awaitable<void> Send(Reply* reply) {
    std::optional<HttpPart> first = co_await Await(reply, kAnswerTime);
    if (!first) {
      first = Refuse(
          {.code = Code::kTimedOut,
           .message = "the server has had no answer for two minutes; the outcome is unknown"});
    }
    if (first->next == Next::kEnd) co_return co_await SendWhole(*std::move(first));
    co_await SendStream(*std::move(first), reply);
  }

  awaitable<void> SendWhole(HttpPart whole) {
    const HttpHead head = std::move(whole.head).value_or(HttpHead());
    hall_.traffic.Count(route_, head.status);
    std::string bytes = Render(head, fmt::format("Content-Length: {}\r\n{}", whole.bytes.size(),
                                                 keeps_alive_ ? "" : "Connection: close\r\n"));
    if (!is_head_) bytes += whole.bytes;
    co_await Write(std::move(bytes));
  }

  // A quiet stream writes nothing, and so would not otherwise notice.
  void WatchForLeaving() {
    socket_.async_wait(tcp::socket::wait_read, [weak = weak_from_this()](error_code error) {
      const auto self = weak.lock();
      if (!self || error) return;
      pollfd socket{.fd = self->socket_.native_handle(), .events = POLLRDHUP};
      // With TLS, what it sends is its farewell.
      self->has_left_ = self->tls_ || ::poll(&socket, 1, 0) > 0;
      self->bell_.cancel();
    });
  }

  awaitable<void> SendStream(HttpPart part, Reply* reply) {
    keeps_alive_ = false;
    const HttpHead head = std::move(part.head).value_or(HttpHead());
    hall_.traffic.Count(route_, head.status);
    ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &kMostUnsentBytes,
                 sizeof kMostUnsentBytes);
    co_await Write(
        Render(head, fmt::format("{}Connection: close\r\nX-Accel-Buffering: no\r\n",
                                 knows_chunks_ ? "Transfer-Encoding: chunked\r\n" : "")));
    WatchForLeaving();
    while (!is_head_ && !has_left_) {
      std::string bytes = std::move(part.bytes);
      if (knows_chunks_ && !bytes.empty())
        bytes = fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
      if (knows_chunks_ && part.next == Next::kEnd) bytes += "0\r\n\r\n";
      if (!bytes.empty()) co_await Write(std::move(bytes));
      if (part.next == Next::kBreak && !knows_chunks_) {
        // Only a reset tells such a client that this is not the end.
        socket_.set_option(tcp::socket::linger(true, 0));
        socket_.close();
      }
      if (part.next != Next::kMore) break;
      std::optional<HttpPart> next = co_await Await(reply, kLongestSilence);
      part = std::move(next).value_or(
          HttpPart{.bytes = head.type == kEventStreamType ? ":\n\n" : "", .next = Next::kMore});
    }
  }

  Hall& hall_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  asio::steady_timer deadline_{socket_.get_executor()};
  asio::steady_timer bell_{socket_.get_executor()};  // It rings by being cancelled.
  beast::flat_buffer input_;
  std::string peer_;
  bool has_certificate_ = false;
  bool has_left_ = false;

  // Of the present request.
  std::string_view route_;
  bool is_head_ = false;
  bool knows_chunks_ = true;
  bool keeps_alive_ = true;
};

class BeastDoor final : public HttpDoor {
 public:
  // Throws boost::system::system_error.
  BeastDoor(const ListenAddress& address, const TlsIdentity& tls, Planner planner, Traffic& traffic)
      : hall_{.planner = std::move(planner), .traffic = traffic},
        acceptor_(io_, tcp::endpoint(asio::ip::make_address(address.ip), address.port)),
        port_(acceptor_.local_endpoint().port()) {
    hall_.mailbox = std::make_shared<Mailbox>(io_);
    if (tls.enabled()) {
      asio::ssl::context& context = hall_.tls.emplace(asio::ssl::context::tls_server);
      context.use_certificate_chain(asio::buffer(tls.certificates));
      context.use_private_key(asio::buffer(tls.key), asio::ssl::context::pem);
      if (!tls.client_authorities.empty()) VerifyClients(context, tls.client_authorities);
    }
    asio::co_spawn(io_, Accept(), asio::detached);
    thread_ = std::jthread([this] { io_.run(); });
  }

  ~BeastDoor() override {
    hall_.mailbox->Close();
    io_.stop();
  }

  [[nodiscard]] std::uint16_t port() const override { return port_; }

 private:
  awaitable<void> Accept() {
    const std::int64_t most = MostConnections();
    while (true) {
      error_code error;
      tcp::socket socket =
          co_await acceptor_.async_accept(asio::redirect_error(use_awaitable, error));
      if (error) {
        asio::steady_timer rest(io_, kRestAfterFailedAccept);
        co_await rest.async_wait(use_awaitable);
      } else if (hall_.traffic.connections() < most) {
        asio::co_spawn(io_, Connection::Run(std::make_shared<Connection>(hall_, std::move(socket))),
                       asio::detached);
      } else {
        hall_.traffic.Count("other", 503);
      }
    }
  }

  Hall hall_;
  asio::io_context io_{1};
  tcp::acceptor acceptor_;
  const std::uint16_t port_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpDoor>> HttpDoor::Open(const ListenAddress& address,
                                                 const TlsIdentity& tls, Planner planner,
                                                 Traffic& traffic) {
  try {
    return std::make_unique<BeastDoor>(address, tls, std::move(planner), traffic);
  } catch (const boost::system::system_error& error) {
    return Fail(Code::kConflict, "cannot listen on {} ({}); choose another --http",
                address.ToString(), error.code().message());
  }
}

}  // namespace muster::server
