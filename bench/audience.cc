#include "audience.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "base/file.h"
#include "base/limits.h"
#include "muster/session.h"
#include "workloads.h"

namespace muster::bench {
namespace {

constexpr std::size_t kReaders = 700;
constexpr std::size_t kStalled = 150;
constexpr std::size_t kFollowers = 150;
constexpr int kLookMillis = 50;

// Returns once the server has accepted the call.
Result<Fd> Open(const v1::Ticket& door, const std::string& token, const std::string& path,
                bool is_stalled) {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int least = 1;
  if (is_stalled) ::setsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &least, sizeof least);
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(door.http_port())),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const std::string request = fmt::format(
      "GET {} HTTP/1.1\r\nHost: muster\r\nAuthorization: Bearer {}\r\nAccept: "
      "text/event-stream\r\n\r\n",
      path, token);
  std::array<char, 12> status{};
  if (::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::send(socket.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0 ||
      ::recv(socket.get(), status.data(), status.size(), MSG_WAITALL) < 0) {
    return FailErrno("open a stream");
  }
  if (std::string_view(status.data(), status.size()).ends_with(" 200")) return socket;
  return Fail(Code::kInternal, "{} was refused", path);
}

bool IsOpen(const Fd& socket) {
  pollfd closed{.fd = socket.get(), .events = POLLRDHUP};
  return ::poll(&closed, 1, 0) == 0;
}

void Drain(const std::stop_token& stop, const Fd& epoll, std::atomic<std::int64_t>& bytes) {
  std::array<epoll_event, 64> ready{};
  std::string buffer(64 * kKiB, '\0');
  while (!stop.stop_requested()) {
    const int count = ::epoll_wait(epoll.get(), ready.data(), ready.size(), kLookMillis);
    for (int i = 0; i < count; ++i)
      bytes += std::max<ssize_t>(::read(ready[i].data.fd, buffer.data(), buffer.size()), 0);
  }
}

}  // namespace

Result<std::string> MeasureWatched(Client& client, std::uint32_t tasks) {
  v1::CreateTokenRequest admin;
  admin.set_user("audience");
  admin.set_role(v1::ROLE_ADMIN);
  MUSTER_ASSIGN(const v1::CreateTokenResponse token, client.CreateToken(admin));
  MUSTER_ASSIGN(const v1::Ticket door, client.CreateTicket({}));
  v1::SubmitRequest unserved;
  unserved.mutable_spec()->set_handler("unserved");
  MUSTER_ASSIGN(const v1::SubmitResponse waiting, client.Submit(unserved));

  const Fd epoll(::epoll_create1(EPOLL_CLOEXEC));
  std::vector<Fd> streams;
  for (std::size_t i = 0; i < kReaders + kStalled + kFollowers; ++i) {
    const bool is_stalled = i < kStalled;
    const std::string path = i < kStalled + kReaders
                                 ? "/v1/changes"
                                 : fmt::format("/v1/jobs/{}/logs?follow", waiting.job());
    MUSTER_ASSIGN(streams.emplace_back(), Open(door, token.secret(), path, is_stalled));
    epoll_event readable{.events = EPOLLIN, .data = {.fd = streams.back().get()}};
    if (!is_stalled) ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, streams.back().get(), &readable);
  }
  std::atomic<std::int64_t> bytes = 0;
  const std::jthread reader([&](const std::stop_token& stop) { Drain(stop, epoll, bytes); });

  Session session(client);
  MUSTER_ASSIGN(const std::string figures, MeasureQueue(session, tasks));
  if (!std::ranges::all_of(streams, IsOpen)) return Fail(Code::kInternal, "a stream has ended");
  return fmt::format(R"({}, "streams": {}, "streamed_bytes": {})", figures, streams.size(),
                     bytes.load());
}

}  // namespace muster::bench
