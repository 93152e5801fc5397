#include "client/worker/fleet.h"

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "base/log.h"
#include "base/resources.h"
#include "base/result.h"
#include "client/text.h"
#include "client/worker/executor.h"
#include "muster/client.h"

namespace muster::client {
namespace {

// Before it says that it is waiting.
constexpr auto kQuietPatience = std::chrono::milliseconds(1000);

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// The environment counts as a whole or not at all.
void AdoptEnvironment(WorkerOptions& options) {
  const std::string fleet = Variable(kFleetVariable);
  const std::string name = Variable("MUSTER_WORKER");
  if (fleet.empty() || (!options.fleet.empty() && options.fleet != fleet) ||
      (!options.name.empty() && options.name != name)) {
    return;
  }
  options.fleet = fleet;
  options.name = name;
  // A Pod's host name is its own, and not its node's.
  if (options.node.empty()) options.node = Variable("MUSTER_POD_NODE");
  if (options.address.empty()) options.address = Variable("MUSTER_POD_IP");
}

class FleetWorker final : public Worker {
 public:
  FleetWorker(WorkerOptions options, WorkerMaker make)
      : options_(std::move(options)), make_(std::move(make)) {}

  Result<> Run() override {
    const Result<v1::GetTemplateResponse> answer = FetchTemplate();
    if (leaving_.stop_requested()) return {};
    if (!answer) return std::unexpected(answer.error());
    if (answer->retired()) {
      Log("worker {} is retired by the fleet {}", options_.name, options_.fleet);
      return {};
    }
    MUSTER_ASSIGN(const WorkerOptions options,
                  CompleteOptions(WithTemplate(options_, answer->worker())));
    MUSTER_ASSIGN(std::unique_ptr<Worker> worker, make_(options, answer->worker()));
    {
      const std::scoped_lock lock(mutex_);
      if (leaving_.stop_requested()) return {};
      worker_ = std::move(worker);
    }
    return worker_->Run();
  }

  void Drain() override { Leave(&Worker::Drain); }
  void Stop() override { Leave(&Worker::Stop); }
  [[nodiscard]] const std::string& name() const override { return options_.name; }

 private:
  [[nodiscard]] Result<v1::GetTemplateResponse> FetchTemplate() const {
    v1::GetTemplateRequest request;
    request.set_fleet(options_.fleet);
    request.set_worker(options_.name);
    const auto ask = [&](std::chrono::milliseconds patience) {
      return Client({.endpoint = options_.endpoint,
                     .patience = patience,
                     .first_patience = patience,
                     .stop = leaving_.get_token()})
          .GetTemplate(request);
    };
    auto answer = ask(std::min(kQuietPatience, options_.fleet_patience));
    if (answer || answer.error().code != Code::kUnavailable) return answer;
    Warn("worker {}: {}; it will keep trying", options_.name, answer.error().message);
    return ask(options_.fleet_patience);
  }

  void Leave(void (Worker::*how)()) {
    const std::scoped_lock lock(mutex_);
    leaving_.request_stop();
    if (worker_) std::invoke(how, worker_);
  }

  const WorkerOptions options_;
  const WorkerMaker make_;
  std::stop_source leaving_;
  std::mutex mutex_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace

Result<std::unique_ptr<Worker>> MakeFromTemplate(WorkerOptions options, WorkerMaker make) {
  AdoptEnvironment(options);
  if (options.fleet.empty()) {
    MUSTER_ASSIGN(options, CompleteOptions(std::move(options)));
    return make(options, {});
  }
  if (!IsUtf8(options.fleet) || !IsUtf8(options.name)) {
    return Fail(Code::kInvalid, "a worker's name and fleet must be UTF-8");
  }
  if (options.name.empty()) {
    return Fail(Code::kInvalid,
                "a worker of the fleet {} needs the name that the fleet gave it; add --name "
                "\"$MUSTER_WORKER\"",
                options.fleet);
  }
  return std::make_unique<FleetWorker>(std::move(options), std::move(make));
}

WorkerOptions WithTemplate(WorkerOptions options, const v1::WorkerTemplate& made_from) {
  const v1::Resources& capacity = made_from.capacity();
  if (!options.cpu_millis) options.cpu_millis = capacity.cpu_millis();
  if (!options.memory_bytes && capacity.memory_bytes() > 0) {
    options.memory_bytes = capacity.memory_bytes();
  }
  if (!options.gpus) options.gpus = capacity.gpu_millis() / kWholeGpu;
  options.resources.insert(capacity.named().begin(), capacity.named().end());
  options.labels.insert(made_from.labels().begin(), made_from.labels().end());
  if (options.size.empty()) options.size = made_from.size();
  if (options.generation.empty()) options.generation = made_from.generation();
  if (options.deployment.empty()) options.deployment = made_from.deployment();
  if (options.version.empty() && options.deployment == made_from.deployment()) {
    options.version = made_from.version();
  }
  if (!options.prefetch && made_from.has_prefetch()) options.prefetch = made_from.prefetch();
  return options;
}

}  // namespace muster::client
