#include "server/partitions/partitions.h"

#include <algorithm>
#include <atomic>

#include "base/file.h"
#include "base/limits.h"
#include "base/log.h"
#include "reapi/execution/farm.h"
#include "server/fleets/keeper.h"
#include "server/monitor/pulse.h"
#include "server/monitor/recaps.h"
#include "server/partitions/janitor.h"
#include "server/workers/switchboard.h"

namespace muster::server {
namespace {

constexpr std::size_t kInputCacheBytes = 32 * kMiB;

}  // namespace

// One partition's engine, and all that hears of its commits.
class Partitions::Host final : private engine::Outside {
 public:
  Host(Partitions& owner, const std::string& name, const std::filesystem::path& spool)
      : store_(owner.catalog_.OpenPartition(name)),
        outputs_(*store_, owner.blobs_, name, spool),
        switchboard_(*store_, kInputCacheBytes,
                     [this](engine::CommandPtr command) { engine_.Post(std::move(command)); }),
        engine_(*store_, owner.config(), *this),
        pulse_(name, *store_, engine_),
        backend_{.store = *store_,
                 .engine = engine_,
                 .switchboard = switchboard_,
                 .watchers = watchers_,
                 .outputs = outputs_,
                 .pulse = pulse_,
                 .recaps = recaps_,
                 .partition = name},
        keeper_(backend_, owner.keyring_, owner.options_.directory, owner.options_.fleet_paths),
        docket_(owner.farm_.yard(), name, *store_, engine_) {}

  ~Host() override { Stop(); }

  Result<> Start(const std::filesystem::path& spool, Duration keep) {
    Result<> loaded = MakeDirectories(spool);
    if (loaded) loaded = Load();
    if (loaded) {
      janitor_.emplace(backend_, keep);
      pulse_.Start();
    } else {
      Stop();
    }
    is_running_ = loaded.has_value();
    is_failing_ = !loaded;
    return loaded;
  }

  Result<> Load() {
    MUSTER_TRY(keeper_.Load());
    MUSTER_TRY(engine_.Start());
    return docket_.Load();
  }

  // Tasks go on, and their workers find the next owner.
  void Stop() {
    is_running_ = false;
    janitor_.reset();
    pulse_.Stop();
    keeper_.Stop();
    engine_.Stop();
    docket_.Close();
    EndStreams("it is stopping, or handing over");
    is_failing_ = false;
  }

  Backend& backend() { return backend_; }
  Keeper& keeper() { return keeper_; }
  reapi::Docket& docket() { return docket_; }
  [[nodiscard]] bool is_running() const { return is_running_; }
  [[nodiscard]] bool is_failing() const { return is_failing_; }

 private:
  void Dispatch(const store::Writes& writes) override { switchboard_.Dispatch(writes); }
  void Publish(const store::Writes& writes) override {
    watchers_.Publish(writes.changes.jobs);
    docket_.Note(writes.changes);
    switchboard_.Acknowledge();
    pulse_.Note(writes);
    keeper_.Note(writes.changes);
  }

  void Reset(const Error& cause) override {
    is_failing_ = true;
    Warn("a commit failed, so the state will be reloaded (partition {}): {}", backend_.partition,
         cause.message);
    last_fault_ = cause.message;
    EndStreams(cause.message);
  }

  void EndStreams(const std::string& why) {
    const Error away{.code = Code::kUnavailable, .message = why};
    switchboard_.Reset(away);
    watchers_.Reset(away);
    pulse_.feed().Reset(away);
  }

  void Reloaded(const Result<>& outcome) override {
    is_failing_ = !outcome;
    if (outcome) {
      Log("the state is reloaded (partition {})", backend_.partition);
      keeper_.Reloaded();
      pulse_.Wake();
      docket_.MarkStale();
    } else if (std::exchange(last_fault_, outcome.error().message) != outcome.error().message) {
      Warn("cannot reload yet (partition {}): {}", backend_.partition, last_fault_);
    }
  }

  const std::unique_ptr<store::Store> store_;
  OutputStore outputs_;
  Watchers watchers_;
  Switchboard switchboard_;
  engine::Engine engine_;
  Pulse pulse_;
  Recaps recaps_;
  Backend backend_;
  Keeper keeper_;
  reapi::Docket docket_;
  std::atomic<bool> is_running_ = false;
  std::atomic<bool> is_failing_ = false;
  std::string last_fault_;
  std::optional<Janitor> janitor_;
};

Partitions::Partitions(store::Catalog& catalog, blobs::BlobStore& blobs, Keyring& keyring,
                       reapi::Farm& farm, Options options)
    : catalog_(catalog),
      blobs_(blobs),
      keyring_(keyring),
      farm_(farm),
      options_(std::move(options)) {}

Partitions::~Partitions() { farm_.Stop(); }

Partitions::Host& Partitions::HostOf(const std::string& name) {
  const std::scoped_lock lock(hosts_mutex_);
  std::unique_ptr<Host>& host = hosts_[name];
  if (!host) {
    host = std::make_unique<Host>(*this, name, options_.spools / name);
    farm_.Add(host->docket());
  }
  return *host;
}

void Partitions::Add(const std::string& name) {
  if (Find(name) == nullptr) HostOf(name);
}

Result<> Partitions::StartStored() {
  MUSTER_TRY(Start(store::kDefaultPartition));
  MUSTER_ASSIGN(const std::vector<std::string> names, catalog_.ListPartitions());
  for (const std::string& name : names) {
    MUSTER_TRY(Start(name));
  }
  return {};
}

Result<> Partitions::Start(const std::string& name) {
  Host& host = HostOf(name);
  if (host.is_running()) return {};
  MUSTER_TRY(host.Start(options_.spools / name, options_.keep));
  const std::shared_lock lock(hosts_mutex_);
  if (directions_) host.keeper().Open(*directions_);
  return {};
}

void Partitions::Stop(const std::string& name) { HostOf(name).Stop(); }

Result<> Partitions::ApplyWantedTree(const std::string& name) {
  Backend& backend = HostOf(name).backend();
  MUSTER_ASSIGN(const std::optional<core::TreeChange> wanted, backend.store.ReadWantedTree());
  if (!wanted) return {};
  return backend.engine.Call([&](engine::Partition& partition) -> Result<> {
    partition.ApplyTree(*wanted);
    return {};
  });
}

void Partitions::DropSpools(const std::string& name) const {
  std::error_code ignored;
  std::filesystem::remove_all(options_.spools / name, ignored);
}

void Partitions::OpenFleets(const Directions& directions) {
  const std::scoped_lock lock(hosts_mutex_);
  directions_ = directions;
  for (const auto& [name, host] : hosts_) {
    if (host->is_running()) host->keeper().Open(directions);
  }
}

Backend* Partitions::Find(const std::string& name) const {
  const std::shared_lock lock(hosts_mutex_);
  const auto host = hosts_.find(name);
  return host == hosts_.end() ? nullptr : &host->second->backend();
}

std::vector<Backend*> Partitions::All() const {
  const std::shared_lock lock(hosts_mutex_);
  std::vector<Backend*> backends;
  backends.reserve(hosts_.size());
  for (const auto& [name, host] : hosts_) backends.push_back(&host->backend());
  return backends;
}

bool Partitions::IsRunning(const std::string& name) const {
  const std::shared_lock lock(hosts_mutex_);
  const auto host = hosts_.find(name);
  return host != hosts_.end() && host->second->is_running();
}

bool Partitions::IsFailing() const {
  const std::shared_lock lock(hosts_mutex_);
  return std::ranges::any_of(hosts_, [](const auto& host) { return host.second->is_failing(); });
}

}  // namespace muster::server
