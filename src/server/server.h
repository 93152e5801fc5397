#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"

namespace muster::server {

struct Options {
  std::filesystem::path home;
  // HOST:PORT, where port 0 takes any free one. Empty means loopback: the port that this home had
  // last time, so that workers find it again, else the usual one, else any.
  std::string listen;
  std::string http;
  // HOST:PORT at which the other servers reach this one. Empty means where it listens.
  std::string advertise;
  Duration takeover = std::chrono::seconds(3);  // How long a silent server keeps its partitions.
  std::string store;   // "sqlite:PATH" or "postgresql://..."; empty for muster.db in the home.
  std::string queues;  // A queue file to apply at the start; empty to keep the stored tree.
  std::string blobs;   // A directory or "s3://..."; empty for blobs/ in the home.
  std::int64_t max_blobs = std::int64_t{20} << 30;  // Bytes of tasks' files. Logs do not count.
  Duration action_time = std::chrono::minutes(10);  // For an action that states no timeout.
  Duration max_action_time = std::chrono::hours(24);
  Duration action_wait = std::chrono::minutes(1);  // For a worker that could run an action.
  Duration lease = std::chrono::seconds(30);
  std::int64_t max_ready = 1'000'000;
  std::int64_t max_arrivals = 10'000'000;
  std::size_t max_versions = 100;  // In each deployment.
  Duration keep = std::chrono::days(7);
  std::map<std::string, std::string> label_defaults;
  std::optional<Duration> reservation_delay;  // None for the core's own default.
  std::string tls_cert;
  std::string tls_key;
  // A file of the certificates that the workers of fleets are to trust. Empty means `tls_cert` if
  // that ends with its own root, and otherwise those that their machines trust.
  std::string tls_ca;
  // A file of the authorities that sign clients' certificates. With it, each client needs one.
  std::string tls_client_ca;
  bool insecure = false;  // Allows listening beyond loopback without TLS.
};

// The variables that may hold the credentials of its store and its blobs. No task inherits them.
std::vector<std::string> SecretVariablesOf(const Options& options);

// Serves from its own threads until it is destroyed. Stopping it harms no running task.
class Server {
 public:
  // Returns once the store is loaded, the ports are open and server.json is written.
  static Result<std::unique_ptr<Server>> Start(const Options& options);
  virtual ~Server() = default;

  // Applies Options::queues again, and logs the plan or the errors. A refusal changes nothing.
  virtual void ReloadQueues() = 0;

  [[nodiscard]] virtual const std::string& grpc_address() const = 0;
  [[nodiscard]] virtual const std::string& http_address() const = 0;
  [[nodiscard]] virtual const std::string& token() const = 0;
};

struct RepairReport {
  bool was_damaged = false;
  std::filesystem::path originals;  // Where the damaged files were moved.
  std::uint64_t jobs_kept = 0;
  std::uint64_t jobs_lost = 0;  // At most: ids that were given out and cannot be accounted for.
  std::uint64_t commits_lost = 0;
};

// Rebuilds a damaged store from what can be read of it. It uses `home` and `store`, and refuses
// while a server runs there.
Result<RepairReport> Repair(const Options& options);

}  // namespace muster::server
