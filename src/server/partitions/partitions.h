#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "server/api/backend.h"
#include "store/catalog.h"

namespace muster::server {

// Each costs three threads, and none is ever deleted.
constexpr std::size_t kMaxPartitions = 256;

// The partitions that this server runs. Once started, one runs for as long as this lives.
class Partitions {
 public:
  struct Options {
    core::Config config;
    Duration keep{0};
    std::filesystem::path spools;
  };

  Partitions(store::Catalog& catalog, blobs::BlobStore& blobs, Options options);
  ~Partitions();

  // These two are for one thread at a time. The first starts the default partition too.
  Result<> StartStored();
  Result<> Start(const std::string& name);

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
  const Options options_;
  std::shared_mutex blob_removal_;
  mutable std::shared_mutex hosts_mutex_;
  std::map<std::string, std::unique_ptr<Host>> hosts_;
};

}  // namespace muster::server
