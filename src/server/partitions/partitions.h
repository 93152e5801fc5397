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

// Each costs three threads, or more with fleets, and none is ever deleted.
constexpr std::size_t kMaxPartitions = 256;

// The partitions that this server runs. Once started, one runs for as long as this lives.
class Partitions {
 public:
  struct Options {
    core::Config config;
    Duration keep{0};
    std::filesystem::path spools;
    providers::ProcessPaths fleet_paths;
  };

  Partitions(store::Catalog& catalog, blobs::BlobStore& blobs, Keyring& keyring, reapi::Farm& farm,
             Options options);
  ~Partitions();

  // These two are for one thread at a time. The first starts the default partition too.
  Result<> StartStored();
  Result<> Start(const std::string& name);
  // Once workers can connect. Until then no fleet starts or stops any.
  void OpenFleets(const Directions& directions);

  // Null if there is none.
  [[nodiscard]] Backend* Find(const std::string& name) const;
  // In order of name.
  [[nodiscard]] std::vector<Backend*> All() const;
  // Whether any has had a commit fail, and has not yet reloaded.
  [[nodiscard]] bool IsFailing() const;
  [[nodiscard]] const core::Config& config() const { return options_.config; }

 private:
  class Host;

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
