#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/result.h"
#include "base/time.h"
#include "cli/formats/pool_snapshot.h"
#include "muster/client.h"

namespace muster::cli {

// Makes the same few calls however large the pool is. Each list gets at most `rows`.
Result<PoolSnapshot> TakeSnapshot(Client& client, int rows);

// Takes snapshots on a thread of its own, so that a slow server holds up no key.
class SnapshotFeed {
 public:
  struct News {
    std::shared_ptr<const PoolSnapshot> pool;  // Null until the first.
    std::string outage;                        // Why it is stale, while the server is away.
    std::optional<Error> failure;              // No more will come.
  };

  // `on_news` is called on that thread.
  SnapshotFeed(const Endpoint& endpoint, Duration every, std::function<void()> on_news);

  [[nodiscard]] News Latest() const;

 private:
  void Run(const std::stop_token& stop, const Endpoint& endpoint, Duration every);
  void Publish(News news);

  const std::function<void()> on_news_;
  mutable std::mutex mutex_;
  News news_;
  std::jthread thread_;  // Last, so that it stops first.
};

}  // namespace muster::cli
