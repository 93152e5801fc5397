#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "muster/endpoint.h"
#include "muster/result.h"

namespace muster {

struct WorkerOptions {
  Endpoint endpoint;
  // Unique in the pool. Default: HOST-PID. A worker that returns under the name of a dead one
  // frees that one's tasks at once, rather than when its lease ends.
  std::string name;
  std::string node;  // Default: the host's name.
  // What it offers, which may be more than the machine has. Default: what the machine has.
  std::optional<std::int64_t> cpu_millis;
  std::optional<std::int64_t> memory_bytes;
  // Cards. Default: those that nvidia-smi lists and CUDA_VISIBLE_DEVICES allows, whose model then
  // becomes the label gpu.model.
  std::optional<std::uint32_t> gpus;
  std::map<std::string, std::int64_t> resources;
  std::map<std::string, std::string> labels;
  std::string size;        // The name of its shape, for tasks that ask for one.
  std::string generation;  // Of workers that fit a task equally well, the newest goes first.
  // It gets only this deployment's tasks, and of those only what is routed or pinned to this
  // version. Default: "default", and unversioned.
  std::string deployment;
  std::string version;
  // The host at which the other members of a gang reach it. Default: the IP address that the
  // server sees it at.
  std::string address;
  // Tasks to hold ahead of its free slots. By default the depth follows the length of tasks.
  std::optional<std::uint32_t> prefetch;
  // How many tasks may be in the stages before and after running. Resources bound that one.
  unsigned fetch_width = 2;
  unsigned report_width = 4;
  // The fleet that ordered a worker of this name. Its template then takes the place of the defaults
  // above. Default: MUSTER_FLEET, and with it MUSTER_WORKER as the name, unless another is given.
  std::string fleet;
  // A fleet's worker that holds nothing gives up after this long with no server.
  std::chrono::milliseconds fleet_patience = std::chrono::minutes(10);
};

class Worker {
 public:
  virtual ~Worker() = default;

  // Works until it has left the pool or its fleet has retired it, waiting for the server whenever
  // that is away. An error is one that waiting cannot cure, such as a refused token.
  virtual Result<> Run() = 0;

  // These two may be called from any thread, but not from a signal handler.
  // Takes nothing new, gives back what has not started, and leaves once the rest is reported.
  virtual void Drain() = 0;
  // As Drain, but stops running tasks too, which costs them no retry. It waits only briefly for a
  // server that is away.
  virtual void Stop() = 0;

  [[nodiscard]] virtual const std::string& name() const = 0;
};

}  // namespace muster
