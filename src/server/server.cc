#include "server/server.h"

#include <atomic>
#include <mutex>

#include <fmt/chrono.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "blobs/disk/disk_store.h"
#include "server/grpc/grpc_door.h"
#include "server/home.h"
#include "server/http/http_door.h"
#include "server/janitor.h"
#include "store/sqlite/repair.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

constexpr const char* kPartition = "default";
constexpr std::uint16_t kUsualGrpcPort = 7420;
constexpr std::uint16_t kUsualHttpPort = 7421;
constexpr std::size_t kInputCacheBytes = 32 * kMiB;
constexpr Duration kShortestLease = 100ms;

store::sqlite::Options StoreOptions(const Home& home) {
  return {.path = home.database(),
          .partition = kPartition,
          .first_attempt = static_cast<AttemptId>(WallNow().time_since_epoch().count())};
}

Result<core::Config> CoreConfig(const Options& options) {
  if (options.lease < kShortestLease) return Fail(Code::kInvalid, "--lease must be at least 100ms");
  if (options.max_ready < 1) return Fail(Code::kInvalid, "--max-ready must be at least 1");
  return core::Config{
      .lease = options.lease, .max_ready = options.max_ready, .max_arrivals = options.max_arrivals};
}

Result<> CheckExposure(const std::vector<ListenAddress>& addresses, const TlsIdentity& tls,
                       bool insecure) {
  if (addresses.front().is_loopback || tls.enabled() || insecure) return {};
  return Fail(
      Code::kInvalid,
      "listening on {} would send the token across the network in the clear; give --tls-cert and "
      "--tls-key, or --insecure if the network is trusted",
      addresses.front().ToString());
}

// The door on the first address that can be opened, or the last one's error.
template <typename Open>
auto OpenFirst(const std::vector<ListenAddress>& addresses, Open open) {
  for (std::size_t i = 0;; ++i) {
    auto door = open(addresses[i]);
    if (door || i + 1 == addresses.size()) return door;
  }
}

class RunningServer final : public Server, private engine::Outside {
 public:
  RunningServer(Home home, std::unique_ptr<store::Store> store,
                std::unique_ptr<blobs::BlobStore> blobs, const core::Config& config)
      : home_(std::move(home)),
        store_(std::move(store)),
        blobs_(std::move(blobs)),
        outputs_(*store_, *blobs_, home_.blobs() / "spool"),
        switchboard_(*store_, kInputCacheBytes,
                     [this](engine::CommandPtr command) { engine_.Post(std::move(command)); }),
        engine_(*store_, config, *this),
        backend_{.store = *store_,
                 .engine = engine_,
                 .watchers = watchers_,
                 .outputs = outputs_,
                 .partition = kPartition} {}

  ~RunningServer() override {
    janitor_.reset();
    grpc_.reset();
    engine_.Stop();
  }

  Result<> Serve(const Options& options) {
    MUSTER_ASSIGN(card_, home_.ReadCard());
    MUSTER_ASSIGN(const TlsIdentity tls, LoadTlsIdentity(options.tls_cert, options.tls_key));
    MUSTER_ASSIGN(const auto for_grpc,
                  AddressesToTry("--listen", options.listen, card_.grpc, kUsualGrpcPort));
    MUSTER_ASSIGN(const auto for_http,
                  AddressesToTry("--http", options.http, card_.http, kUsualHttpPort));
    MUSTER_TRY(CheckExposure(for_grpc, tls, options.insecure));
    MUSTER_TRY(CheckExposure(for_http, tls, options.insecure));

    // First, so that /healthz answers during a long load.
    MUSTER_ASSIGN(http_, OpenFirst(for_http, [&](const ListenAddress& address) {
                    return HttpDoor::Open(address, tls,
                                          [this](std::string_view path) { return Route(path); });
                  }));
    MUSTER_TRY(engine_.Start());
    MUSTER_ASSIGN(grpc_, OpenFirst(for_grpc, [&](const ListenAddress& address) {
                    return GrpcDoor::Open(
                        address, tls,
                        {.backend = backend_, .switchboard = switchboard_, .token = card_.token});
                  }));
    janitor_ = std::make_unique<Janitor>(backend_, options.keep);

    card_.grpc = backend_.address;
    card_.http = ListenAddress{.ip = for_http.front().ip, .port = http_->port()}.Reachable();
    started_ = true;
    return home_.WriteCard(card_);
  }

  [[nodiscard]] const std::string& grpc_address() const override { return card_.grpc; }
  [[nodiscard]] const std::string& http_address() const override { return card_.http; }
  [[nodiscard]] const std::string& token() const override { return card_.token; }

 private:
  // These need no token, so they say nothing of paths or work.
  HttpResponse Route(std::string_view path) {
    if (path == "/healthz") return {.body = "ok\n"};
    if (path != "/readyz") return {.status = 404, .body = "there are only /healthz and /readyz\n"};
    if (!started_) return {.status = 503, .body = "loading the store\n"};
    if (store_failing_)
      return {.status = 503, .body = "the store is failing; see the server's log\n"};
    return {.body = "ok\n"};
  }

  void Dispatch(const store::Writes& writes) override { switchboard_.Dispatch(writes); }
  void Publish(const store::Writes& writes) override {
    watchers_.Publish(writes.changes.jobs);
    switchboard_.Acknowledge();
  }

  void Reset(const Error& cause) override {
    store_failing_ = true;
    Log("a commit failed, so the state will be reloaded: {}", cause.message);
    last_fault_ = cause.message;
    const Error away{.code = Code::kUnavailable, .message = cause.message};
    switchboard_.Reset(away);
    watchers_.Reset(away);
  }

  void Reloaded(const Result<>& outcome) override {
    store_failing_ = !outcome;
    if (outcome) {
      Log("the state is reloaded");
    } else if (std::exchange(last_fault_, outcome.error().message) != outcome.error().message) {
      Log("cannot reload yet: {}", last_fault_);
    }
  }

  const Home home_;
  const std::unique_ptr<store::Store> store_;
  const std::unique_ptr<blobs::BlobStore> blobs_;
  OutputStore outputs_;
  Watchers watchers_;
  Switchboard switchboard_;
  engine::Engine engine_;
  Backend backend_;

  Card card_;
  std::atomic<bool> started_ = false;
  std::atomic<bool> store_failing_ = false;
  std::string last_fault_;
  std::unique_ptr<HttpDoor> http_;
  std::unique_ptr<GrpcDoor> grpc_;
  std::unique_ptr<Janitor> janitor_;
};

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const Options& options) {
  MUSTER_ASSIGN(const core::Config config, CoreConfig(options));
  MUSTER_ASSIGN(Home home, Home::Claim(options));
  MUSTER_ASSIGN(auto store, store::sqlite::Open(StoreOptions(home)));
  MUSTER_ASSIGN(auto blobs, blobs::OpenDiskStore(home.blobs()));
  MUSTER_TRY(MakeDirectories(home.blobs() / "spool"));
  auto server =
      std::make_unique<RunningServer>(std::move(home), std::move(store), std::move(blobs), config);
  MUSTER_TRY(server->Serve(options));
  return server;
}

Result<RepairReport> Repair(const Options& options) {
  MUSTER_ASSIGN(const Home home, Home::Claim(options));
  const std::filesystem::path& database = home.database();
  if (!std::filesystem::exists(database)) {
    return Fail(Code::kNotFound, "there is no store at {}; name it with --store",
                database.string());
  }
  const std::filesystem::path originals =
      database.parent_path() /
      fmt::format("damaged-{:%Y%m%d-%H%M%S}", fmt::gmtime(std::time(nullptr)));
  MUSTER_ASSIGN(const store::sqlite::Salvage salvage,
                store::sqlite::Repair(StoreOptions(home), originals));
  return RepairReport{.was_damaged = salvage.was_damaged,
                      .originals = originals,
                      .jobs_kept = salvage.jobs_kept,
                      .jobs_lost = salvage.jobs_lost,
                      .commits_lost = salvage.commits_lost};
}

}  // namespace muster::server
