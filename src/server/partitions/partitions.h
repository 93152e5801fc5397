#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <shared_mutex>
#include <string>
#include <vector>

#include "providers/process/process_provider.h"
#include "server/api/backend.h"
#include "server/fleets/directions.h"
#include "store/catalog.h"

namespace muster::server {

// Each costs four threads, or more with fleets, and none is ever deleted.
constexpr std::size_t kMaxPartitions = 256;

// The partitions that this server knows of, and runs if it owns them. A Backend lasts as long as
// this does, and its engine refuses every command while it is not running.
class Partitions {
 public:
  struct Options {
    core::Config config;
    Duration keep{0};
    std::filesystem::path spools;
    providers::ProcessPaths fleet_paths;
    Directory* directory = nullptr;  // Null for a server that is alone.
  };

  Partitions(store::Catalog& catalog, blobs::BlobStore& blobs, Keyring& keyring, reapi::Farm& farm,
             Options options);
  ~Partitions();

  void Add(const std::string& name);
  // These are for one thread at a time. The first starts the default partition too.
  Result<> StartStored();
  Result<> Start(const std::string& name);
  void Stop(const std::string& name);
  Result<> ApplyWantedTree(const std::string& name);
  // For one that another server runs, to which the workers send their output anew.
  void DropSpools(const std::string& name) const;
  // Once workers can connect. Until then no fleet starts or stops any.
  void OpenFleets(const Directions& directions);

  // Null if there is none.
  [[nodiscard]] Backend* Find(const std::string& name) const;
  // In order of name.
  [[nodiscard]] std::vector<Backend*> All() const;
  [[nodiscard]] bool IsRunning(const std::string& name) const;
  // Whether any has had a commit fail, and has not yet reloaded.
  [[nodiscard]] bool IsFailing() const;
  [[nodiscard]] const core::Config& config() const { return options_.config; }

 private:
  class Host;
  Host& HostOf(const std::string& name);

  store::Catalog& catalog_;
  blobs::BlobStore& blobs_;
  Keyring& keyring_;
  reapi::Farm& farm_;
  const Options options_;
  mutable std::shared_mutex hosts_mutex_;
  std::map<std::string, std::unique_ptr<Host>> hosts_;
  std::optional<Directions> directions_;  // Under the same mutex.
};

}  // namespace muster::server
