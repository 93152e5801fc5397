#include "client/dial.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include <grpcpp/channel.h>
#include <grpcpp/completion_queue.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include "base/clock.h"
#include "base/limits.h"
#include "client/connection.h"
#include "client/experience.h"
#include "client/tls.h"

namespace muster::client {
namespace {

using namespace std::chrono_literals;

struct Keepalive {
  int silence_millis;  // Before a ping.
  int answer_millis;
};
constexpr Keepalive kPatientKeepalive{.silence_millis = 10'000, .answer_millis = 15'000};
// A server hangs up on pings that come less than a second apart.
constexpr Keepalive kWaryKeepalive{.silence_millis = 1'250, .answer_millis = 3'000};

constexpr int kConnectTimeoutMillis = 3'000;
constexpr int kFirstReconnectMillis = 100;
constexpr int kMaxReconnectMillis = 1'000;

// How long an address is tried alone, before the next is tried beside it.
constexpr Duration kHeadStart = 250ms;
constexpr Duration kRaceStep = 20ms;
constexpr Duration kPollGap = 500ms;
constexpr Duration kPollLength = 2ms;

grpc::ChannelArguments ChannelArguments(const Keepalive& keepalive) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetMaxSendMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Otherwise a new channel inherits the backoff of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // Despite its name, this is how long one attempt to connect may take.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, kConnectTimeoutMillis);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, kFirstReconnectMillis);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, kMaxReconnectMillis);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive.silence_millis);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive.answer_millis);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

Result<std::shared_ptr<grpc::ChannelCredentials>> Credentials(const Target& target) {
  if (!target.tls) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions options;
  if (!target.tls_ca.empty()) {
    MUSTER_ASSIGN(options.pem_root_certs, LoadCertificates(target.tls_ca));
  }
  if (!target.tls_client_cert.empty()) {
    MUSTER_ASSIGN(KeyPair pair, LoadKeyPair(target.tls_client_cert, target.tls_client_key));
    options.pem_cert_chain = std::move(pair.certificates);
    options.pem_private_key = std::move(pair.key);
  }
  return grpc::SslCredentials(options);
}

// gRPC sends pings from a timer, but reads their answers only while some thread waits on a call,
// or else every 5 s. A wary channel would thus drop a healthy server whenever its caller was busy
// between two reads. One wait serves every socket of the process.
void KeepPolling() {
  static std::once_flag started;
  std::call_once(started, [] {
    std::thread([] {
      grpc::CompletionQueue queue;
      void* tag = nullptr;
      bool ok = false;
      while (queue.AsyncNext(&tag, &ok, std::chrono::system_clock::now() + kPollLength) ==
             grpc::CompletionQueue::TIMEOUT) {
        std::this_thread::sleep_for(kPollGap);
      }
    }).detach();
  });
}

struct Entrant {
  Dialled dialled;
  MonoTime began;
  std::optional<Duration> failed_after;
  bool has_won = false;
};

// Returns those that it started, once one has connected or all have failed.
Result<std::vector<Entrant>> Race(const std::vector<Target>& targets, const std::stop_token& stop) {
  const Temper temper = targets.size() > 1 ? Temper::kWary : Temper::kPatient;
  std::vector<Entrant> entrants;
  while (!stop.stop_requested()) {
    grpc::Channel* awaited = nullptr;
    grpc_connectivity_state awaited_state = GRPC_CHANNEL_IDLE;
    for (Entrant& entrant : entrants) {
      const grpc_connectivity_state state = entrant.dialled.channel->GetState(true);
      entrant.has_won = state == GRPC_CHANNEL_READY;
      if (entrant.has_won) return entrants;
      if (entrant.failed_after) continue;
      if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) {
        entrant.failed_after = MonoNow() - entrant.began;
      } else {
        awaited = entrant.dialled.channel.get();
        awaited_state = state;
      }
    }
    const bool is_next_due = entrants.empty() || entrants.back().failed_after ||
                             MonoNow() - entrants.back().began >= kHeadStart;
    if (is_next_due && entrants.size() < targets.size()) {
      const Target& target = targets[entrants.size()];
      MUSTER_ASSIGN(auto channel, MakeChannel(target, temper));
      entrants.push_back(
          {.dialled = {.target = target, .channel = std::move(channel)}, .began = MonoNow()});
    } else if (awaited != nullptr) {
      awaited->WaitForStateChange(awaited_state, std::chrono::system_clock::now() + kRaceStep);
    } else {
      return entrants;
    }
  }
  return Fail(Code::kCancelled, "stopped");
}

// One that timed out has refused nothing, and would only keep this waiting too.
Result<> CheckHandshakes(const std::vector<Entrant>& losers) {
  for (const Entrant& loser : losers) {
    if (!loser.dialled.target.tls || ToMillis(*loser.failed_after) >= kConnectTimeoutMillis / 2)
      continue;
    MUSTER_TRY(CheckHandshake(loser.dialled.target));
  }
  return {};
}

Result<Dialled> DialInOrder(const std::vector<Target>& targets, const std::stop_token& stop) {
  MUSTER_ASSIGN(std::vector<Entrant> entrants, Race(targets, stop));
  if (std::ranges::none_of(entrants, &Entrant::has_won)) {
    const Result<> checked = CheckHandshakes(entrants);
    if (checked) return entrants.front().dialled;
    // The server may have come up only now, and gRPC has the last word on what it accepts.
    MUSTER_ASSIGN(entrants, Race(targets, stop));
    if (std::ranges::none_of(entrants, &Entrant::has_won)) return std::unexpected(checked.error());
  }
  const auto winner = std::ranges::find_if(entrants, &Entrant::has_won);
  for (auto loser = entrants.begin(); loser != winner; ++loser) {
    Experience::Shared().NoteFailure(loser->dialled.target.address.host_and_port);
  }
  if (winner->dialled.target.tls) Experience::Shared().NoteHandshake(winner->dialled.target);
  return winner->dialled;
}

}  // namespace

Result<std::shared_ptr<grpc::Channel>> MakeChannel(const Target& target, Temper temper) {
  PrepareGrpc();
  MUSTER_ASSIGN(const auto credentials, Credentials(target));
  return grpc::CreateCustomChannel(
      target.address.uri, credentials,
      ChannelArguments(temper == Temper::kWary ? kWaryKeepalive : kPatientKeepalive));
}

Result<Dialled> Dial(std::vector<Target> targets, const std::stop_token& stop) {
  if (targets.size() == 1 && !targets.front().tls) {
    MUSTER_ASSIGN(auto channel, MakeChannel(targets.front(), Temper::kPatient));
    return Dialled{.target = targets.front(), .channel = std::move(channel)};
  }
  // Copied, since other threads may change them during the sort.
  std::map<std::string, MonoTime> failures;
  for (const Target& target : targets) {
    failures[target.address.host_and_port] =
        Experience::Shared().LastFailure(target.address.host_and_port);
  }
  std::ranges::stable_sort(
      targets, {}, [&](const Target& target) { return failures[target.address.host_and_port]; });

  Result<Dialled> dialled = DialInOrder(targets, stop);
  if (dialled && targets.size() > 1) KeepPolling();
  if (!dialled && dialled.error().code != Code::kCancelled &&
      Experience::Shared().HasShakenHands(targets.front())) {
    dialled.error().code = Code::kUnavailable;
  }
  return dialled;
}

}  // namespace muster::client
