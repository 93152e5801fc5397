#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "client/worker/contact.h"
#include "client/worker/task.h"
#include "muster/worker.h"

namespace muster::client {

// What a kind of worker does with a task at each stage. Calls come from many threads.
class Executor {
 public:
  using Deliver = std::function<void(v1::Report)>;
  using Fetched = std::function<void(std::optional<v1::Outcome> failure)>;
  using Waits = std::function<void()>;

  virtual ~Executor() = default;

  // Says what it can run.
  virtual void Describe(v1::Hello& hello) const = 0;

  [[nodiscard]] virtual bool NeedsFetch(const v1::TaskSpec& /*spec*/) const { return false; }
  // Gets a task ready while others run. It returns at once, and later calls `fetched` once, also
  // if the task is stopped. It calls `waits` whenever the task only waits for something else.
  virtual void Fetch(const TaskPtr& /*task*/, const Fetched& /*fetched*/, const Waits& /*waits*/) {}
  // After each of the server's messages.
  virtual void OnContact(const Contact& /*contact*/) {}

  // Returns once the task's resources are free. If the report is not ready by then, it returns
  // nothing and gives the report to `deliver` later; that may be called until this is destroyed.
  virtual std::optional<v1::Report> Run(const TaskPtr& task, const Deliver& deliver) = 0;
};

// Fills in the defaults that WorkerOptions describes, and checks the rest.
Result<WorkerOptions> CompleteOptions(WorkerOptions options);

// The options must be complete.
std::unique_ptr<Worker> MakeWorker(const WorkerOptions& options,
                                   std::unique_ptr<Executor> executor);

}  // namespace muster::client
