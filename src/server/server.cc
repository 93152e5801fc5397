#include "server/server.h"

#include <functional>

#include <absl/strings/ascii.h>
#include <fmt/chrono.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/random.h"
#include "blobs/storage.h"
#include "reapi/execution/farm.h"
#include "server/access/keyring.h"
#include "server/api/submitting.h"
#include "server/cluster/relay.h"
#include "server/cluster/steward.h"
#include "server/grpc/grpc_door.h"
#include "server/home.h"
#include "server/http/http_door.h"
#include "server/http/portal.h"
#include "server/partitions/queue_applier.h"
#include "store/postgres/postgres_store.h"
#include "store/sqlite/repair.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;

constexpr std::uint16_t kUsualGrpcPort = 7420;
constexpr std::uint16_t kUsualHttpPort = 7421;
constexpr Duration kShortestLease = 100ms;
constexpr Duration kShortestTakeover = 300ms;

// Read at the start, since the link no longer names the program once an upgrade has replaced it.
providers::ProcessPaths FleetPaths(const Home& home, const Options& options) {
  std::error_code ignored;
  return {.state_directory = home.places().home / "fleets",
          .program = std::filesystem::read_symlink("/proc/self/exe", ignored),
          .home = home.places().home,
          .secret_variables = SecretVariablesOf(options)};
}

Result<core::Config> CoreConfig(const Options& options) {
  if (options.lease < kShortestLease) return Fail(Code::kInvalid, "--lease must be at least 100ms");
  if (options.takeover < kShortestTakeover)
    return Fail(Code::kInvalid, "--takeover must be at least 300ms");
  if (options.max_ready < 1) return Fail(Code::kInvalid, "--max-ready must be at least 1");
  if (options.max_versions < 1) return Fail(Code::kInvalid, "--max-versions must be at least 1");
  if (options.max_blobs < 1) return Fail(Code::kInvalid, "--max-blobs must be at least 1");
  if (options.label_defaults.size() > kMaxEntries) {
    return Fail(Code::kInvalid, "--label-default can name at most {} labels", kMaxEntries);
  }
  core::Config config{.lease = options.lease,
                      .max_ready = options.max_ready,
                      .max_arrivals = options.max_arrivals,
                      .max_versions = options.max_versions,
                      .action_wait = options.action_wait};
  for (const auto& [key, value] : options.label_defaults) {
    config.label_defaults[absl::AsciiStrToLower(key)] = absl::AsciiStrToLower(value);
  }
  if (options.reservation_delay) config.reservation_delay = *options.reservation_delay;
  return config;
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

// Servers trust the authority that their fleets do, and show each other their own certificates.
Endpoint PeerCredentials(const Options& options, const Directions& directions) {
  Endpoint credentials;
  if (!directions.tls_ca.empty())
    credentials.tls_ca = options.tls_ca.empty() ? options.tls_cert : options.tls_ca;
  if (!options.tls_client_ca.empty()) {
    credentials.tls_client_cert = options.tls_cert;
    credentials.tls_client_key = options.tls_key;
  }
  return credentials;
}

// The door on the first address that can be opened, or the last one's error.
template <typename Open>
auto OpenFirst(const std::vector<ListenAddress>& addresses, Open open) {
  for (std::size_t i = 0;; ++i) {
    auto door = open(addresses[i]);
    if (door || i + 1 == addresses.size()) return door;
  }
}

class RunningServer final : public Server {
 public:
  RunningServer(Home home, std::unique_ptr<store::Catalog> catalog, blobs::Storage storage,
                std::stop_source stop_storage, const core::Config& config, const Options& options)
      : home_(std::move(home)),
        queue_file_(options.queues),
        catalog_(std::move(catalog)),
        storage_(std::move(storage)),
        stop_storage_(std::move(stop_storage)),
        directory_(IsShared() ? std::make_unique<Directory>(catalog_->membership()->self(),
                                                            options.takeover)
                              : nullptr),
        relays_(IsShared() ? Relays::Start() : nullptr),
        farm_({.action_time = options.action_time,
               .max_action_time = options.max_action_time,
               .label_defaults = config.label_defaults,
               .read_submission = ReadAction},
              *storage_.cache, *storage_.logs),
        partitions_(*catalog_, *storage_.logs, keyring_, farm_,
                    {.config = config,
                     .keep = options.keep,
                     .spools = storage_.spools,
                     .fleet_paths = FleetPaths(home_, options),
                     .directory = directory_.get()}) {}

  // While the door is still open, so that builds hear of it.
  ~RunningServer() override {
    stop_storage_.request_stop();
    steward_.reset();
    farm_.Stop();
  }

  Result<> Serve(const Options& options) {
    MUSTER_ASSIGN(card_, home_.places().ReadCard());
    MUSTER_ASSIGN(const TlsIdentity tls,
                  LoadTlsIdentity(options.tls_cert, options.tls_key, options.tls_client_ca));
    std::string authority;
    if (tls.enabled() && !options.tls_ca.empty()) {
      MUSTER_ASSIGN(authority, ReadFile(options.tls_ca));
    }
    MUSTER_ASSIGN(const auto for_grpc,
                  AddressesToTry("--listen", options.listen, card_.grpc, kUsualGrpcPort));
    MUSTER_ASSIGN(const auto for_http,
                  AddressesToTry("--http", options.http, card_.http, kUsualHttpPort));
    MUSTER_TRY(CheckExposure(for_grpc, tls, options.insecure));
    MUSTER_TRY(CheckExposure(for_http, tls, options.insecure));

    // First, so that /healthz answers during a long load.
    MUSTER_ASSIGN(http_, OpenFirst(for_http, [&](const ListenAddress& address) {
                    return HttpDoor::Open(address, tls, std::bind_front(&Portal::Plan, &portal_),
                                          portal_.traffic());
                  }));
    site_.http = {.ip = for_http.front().ip, .port = http_->port()};
    site_.has_tls = tls.enabled();
    MUSTER_ASSIGN(card_.token, keyring_.Load(card_.token));
    if (!IsShared()) {
      MUSTER_TRY(partitions_.StartStored());
      MUSTER_TRY(BeginWork());
    }
    MUSTER_ASSIGN(grpc_, OpenFirst(for_grpc, [&](const ListenAddress& address) {
                    return GrpcDoor::Open(address, tls, site_);
                  }));

    Directions directions = DirectionsTo(grpc_->address(), tls, authority);
    if (!options.advertise.empty())
      directions.from_afar = (tls.enabled() ? "grpcs://" : "") + options.advertise;
    if (IsShared()) {
      partitions_.OpenFleets(directions);  // Before the steward can start any.
      MUSTER_TRY(Join(options, directions));
      MUSTER_TRY(BeginWork());
    }

    card_.grpc = site_.address;
    card_.http = site_.http.Reachable();
    portal_.Open(/*needs_certificates=*/!tls.client_authorities.empty());
    MUSTER_TRY(home_.WriteCard(card_));
    if (!IsShared()) partitions_.OpenFleets(directions);
    return {};
  }

  void ReloadQueues() override {
    if (queue_file_.empty()) {
      Warn(
          "there is no queue file to reload; use `muster queue apply FILE`, or start with "
          "--queues");
    } else if (const Result<> applied = ApplyQueueFile(); !applied) {
      Warn("cannot apply {}:\n{}", queue_file_, applied.error().message);
    }
  }

  [[nodiscard]] const std::string& grpc_address() const override { return card_.grpc; }
  [[nodiscard]] const std::string& http_address() const override { return card_.http; }
  [[nodiscard]] const std::string& token() const override { return card_.token; }

 private:
  [[nodiscard]] bool IsShared() const { return catalog_->membership() != nullptr; }

  Result<> Join(const Options& options, const Directions& directions) {
    directory_->ReachPeersWith(PeerCredentials(options, directions));
    return steward_
        .emplace(*catalog_->membership(), *directory_, partitions_, keyring_, options.takeover)
        .Join(directions.from_afar);
  }

  Result<> BeginWork() {
    farm_.Start(*catalog_);
    return queue_file_.empty() ? Result<>() : ApplyQueueFile();
  }

  Result<> ApplyQueueFile() { return applier_.ApplyFile(queue_file_, "Bearer " + card_.token); }

  const Home home_;
  const std::string queue_file_;
  const std::unique_ptr<store::Catalog> catalog_;
  const blobs::Storage storage_;
  const std::stop_source stop_storage_;
  // Only where servers share the store, like the steward.
  const std::unique_ptr<Directory> directory_;
  const std::unique_ptr<Relays> relays_;
  Keyring keyring_{*catalog_};
  reapi::Farm farm_;
  Partitions partitions_;
  QueueApplier applier_{*catalog_, partitions_, directory_.get(), relays_.get()};
  Site site_{.partitions = partitions_,
             .applier = applier_,
             .keyring = keyring_,
             .cache = *storage_.cache,
             .farm = farm_,
             .directory = directory_.get(),
             .relays = relays_.get()};
  std::optional<Steward> steward_;

  Card card_;
  // Last, so that no call is left when the partitions stop.
  Portal portal_{site_};
  std::unique_ptr<HttpDoor> http_;
  std::unique_ptr<GrpcDoor> grpc_;
};

}  // namespace

std::vector<std::string> SecretVariablesOf(const Options& options) {
  std::vector<std::string> names;
  if (store::postgres::IsUrl(options.store)) names = {"PGPASSWORD"};
  if (options.blobs.starts_with("s3://"))
    names.insert(names.end(), {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"});
  return names;
}

Result<std::unique_ptr<Server>> Server::Start(const Options& options) {
  MUSTER_ASSIGN(const core::Config config, CoreConfig(options));
  MUSTER_ASSIGN(Home home, Home::Claim(options));
  const Places& places = home.places();
  const auto self = static_cast<store::ServerId>((RandomNumber() >> 1U) | 1U);  // Positive.
  MUSTER_ASSIGN(auto catalog, places.OpenCatalog(self));
  const std::stop_source stop_storage;
  MUSTER_ASSIGN(blobs::Storage storage, blobs::OpenStorage({.place = places.blobs,
                                                            .home = places.home,
                                                            .capacity = options.max_blobs,
                                                            .stop = stop_storage.get_token()},
                                                           *catalog));
  auto server = std::make_unique<RunningServer>(std::move(home), std::move(catalog),
                                                std::move(storage), stop_storage, config, options);
  MUSTER_TRY(server->Serve(options));
  return server;
}

Result<RepairReport> Repair(const Options& options) {
  MUSTER_ASSIGN(const Home home, Home::Claim(options));
  const std::filesystem::path& database = home.places().database;
  if (database.empty())
    return Fail(Code::kInvalid, "only a SQLite store can be repaired; restore a backup instead");
  if (!std::filesystem::exists(database)) {
    return Fail(Code::kNotFound, "there is no store at {}; name it with --store",
                database.string());
  }
  const std::filesystem::path originals =
      database.parent_path() /
      fmt::format("damaged-{:%Y%m%d-%H%M%S}", fmt::gmtime(std::time(nullptr)));
  MUSTER_ASSIGN(const store::sqlite::Salvage salvage,
                store::sqlite::Repair({.path = database, .first_attempt = FirstAttemptOfNewStore()},
                                      originals));
  for (const std::string& remark : salvage.remarks) LogLine(Level::kWarning, remark);
  return RepairReport{.was_damaged = salvage.was_damaged,
                      .originals = originals,
                      .jobs_kept = salvage.jobs_kept,
                      .jobs_lost = salvage.jobs_lost,
                      .commits_lost = salvage.commits_lost};
}

}  // namespace muster::server
