#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "client/worker/task.h"
#include "muster/worker.h"

namespace muster::client {

// What a kind of worker does with a task at each stage. Calls come from many threads.
class Executor {
 public:
  using Deliver = std::function<void(v1::Report)>;

  virtual ~Executor() = default;

  // Says what it can run.
  virtual void Describe(v1::Hello& hello) const = 0;

  // Gets a task ready, while others run.
  [[nodiscard]] virtual bool NeedsFetch() const { return false; }
  virtual void Fetch(Task& /*task*/) {}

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
