#include "worker/process/protocol.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <span>

namespace muster::process {
namespace {

// That of a kStart carries the two descriptors, and is followed by any groups, then the
// directory, the sandbox, the arguments and the environment, each string ending in a NUL.
struct Header {
  Order::Kind kind = Order::Kind::kStart;
  std::size_t rest_bytes = 0;
  std::size_t sandbox_count = 0;
  std::size_t argument_count = 0;
  std::int64_t memory_limit = 0;
  Duration time_limit{0};
  Duration grace{0};
  bool has_identity = false;
  uid_t user = 0;
  gid_t group = 0;
  std::size_t group_count = 0;
};

using Descriptors = std::array<int, 2>;

// The arguments of a sendmsg or recvmsg that moves Descriptors along with some bytes.
class Envelope {
 public:
  Envelope(void* data, std::size_t size) : bytes_{.iov_base = data, .iov_len = size} {
    message_.msg_iov = &bytes_;
    message_.msg_iovlen = 1;
    message_.msg_control = control_.data();
    message_.msg_controllen = control_.size();
  }
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  msghdr* message() { return &message_; }

  void Enclose(const Outputs& outputs) {
    const Descriptors numbers = {outputs.out.get(), outputs.err.get()};
    cmsghdr* rights = CMSG_FIRSTHDR(&message_);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof numbers);
    std::memcpy(CMSG_DATA(rights), numbers.data(), sizeof numbers);
  }

  Outputs TakeEnclosed() {
    Descriptors numbers = {-1, -1};
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&message_)) {
      std::memcpy(numbers.data(), CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    }
    return {.out = Fd(numbers[0]), .err = Fd(numbers[1])};
  }

 private:
  iovec bytes_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control_{};
  msghdr message_{};
};

bool SendAll(int socket, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t sent =
        TEMP_FAILURE_RETRY(::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) return false;
    bytes = bytes.subspan(sent);
  }
  return true;
}

std::expected<void, Silence> ReceiveAll(int socket, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::recv(socket, bytes.data(), bytes.size(), 0));
    if (count < 0 && errno == ECONNRESET) return std::unexpected(Silence::kOrdersUnread);
    if (count <= 0) return std::unexpected(Silence::kOrdersRead);
    bytes = bytes.subspan(count);
  }
  return {};
}

template <typename Message>
std::span<std::byte> BytesOf(Message& message) {
  static_assert(std::is_trivially_copyable_v<Message>);
  return std::as_writable_bytes(std::span(&message, 1));
}

template <typename Message>
std::expected<Message, Silence> Receive(int socket) {
  Message message;
  MUSTER_TRY(ReceiveAll(socket, BytesOf(message)));
  return message;
}

Launch DecodeLaunch(const Header& header, std::string_view rest) {
  Launch launch{
      .memory_limit = header.memory_limit, .time_limit = header.time_limit, .grace = header.grace};
  if (header.has_identity) {
    launch.identity = {.user = header.user, .group = header.group};
    launch.identity->groups.resize(header.group_count);
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(launch.identity->groups.data()),
                                 header.group_count * sizeof(gid_t)));
  }
  const auto take = [&] {
    std::string text(rest.substr(0, rest.find('\0')));
    rest.remove_prefix(text.size() + 1);
    return text;
  };
  launch.cwd = take();
  while (launch.sandbox.size() < header.sandbox_count) launch.sandbox.push_back(take());
  while (launch.argv.size() < header.argument_count) launch.argv.push_back(take());
  while (!rest.empty()) launch.env.push_back(take());
  return launch;
}

}  // namespace

std::string Encode(const Launch& launch) {
  Header header{.sandbox_count = launch.sandbox.size(),
                .argument_count = launch.argv.size(),
                .memory_limit = launch.memory_limit,
                .time_limit = launch.time_limit,
                .grace = launch.grace};
  std::string bytes(sizeof header, '\0');
  if (const std::optional<Identity>& identity = launch.identity) {
    header.has_identity = true;
    header.user = identity->user;
    header.group = identity->group;
    header.group_count = identity->groups.size();
    bytes.append(reinterpret_cast<const char*>(identity->groups.data()),
                 header.group_count * sizeof(gid_t));
  }
  const auto append = [&](const std::string& text) { bytes.append(text).push_back('\0'); };
  append(launch.cwd);
  for (const std::string& option : launch.sandbox) append(option);
  for (const std::string& argument : launch.argv) append(argument);
  for (const std::string& variable : launch.env) append(variable);
  header.rest_bytes = bytes.size() - sizeof header;
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

Launch Decode(std::string_view encoded) {
  Header header;
  encoded.remove_prefix(encoded.copy(reinterpret_cast<char*>(&header), sizeof header));
  return DecodeLaunch(header, encoded);
}

Result<> SendStart(int socket, const Launch& launch, const Outputs& outputs) {
  std::string bytes = Encode(launch);
  Envelope envelope(bytes.data(), bytes.size());
  envelope.Enclose(outputs);
  const ssize_t sent = TEMP_FAILURE_RETRY(::sendmsg(socket, envelope.message(), MSG_NOSIGNAL));
  if (sent < 0 || !SendAll(socket, std::as_bytes(std::span(bytes)).subspan(sent))) {
    return FailErrno("hand a command to its guardian");
  }
  return {};
}

void SendEnd(int socket, Order::Kind kind) {
  const Header header{.kind = kind};
  ::send(socket, &header, sizeof header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<Order> ReceiveOrder(int socket) {
  Header header;
  Envelope envelope(&header, sizeof header);
  const ssize_t count = TEMP_FAILURE_RETRY(::recvmsg(socket, envelope.message(), MSG_CMSG_CLOEXEC));
  if (count <= 0) return std::nullopt;
  Outputs outputs = envelope.TakeEnclosed();
  if (!ReceiveAll(socket, BytesOf(header).subspan(count))) return std::nullopt;
  if (header.kind != Order::Kind::kStart) return Order{.kind = header.kind};

  std::string rest(header.rest_bytes, '\0');
  if (!ReceiveAll(socket, std::as_writable_bytes(std::span(rest)))) return std::nullopt;
  return Order{.launch = DecodeLaunch(header, rest), .outputs = std::move(outputs)};
}

void Send(int socket, const Greeting& greeting) {
  SendAll(socket, std::as_bytes(std::span(&greeting, 1)));
}

void Send(int socket, const Report& report) {
  SendAll(socket, std::as_bytes(std::span(&report, 1)));
}

std::expected<Greeting, Silence> ReceiveGreeting(int socket) { return Receive<Greeting>(socket); }

std::expected<Report, Silence> ReceiveReport(int socket) { return Receive<Report>(socket); }

}  // namespace muster::process
