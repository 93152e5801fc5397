#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "client/worker/executor.h"
#include "worker/capture.h"
#include "worker/process/runner.h"
#include "worker/staging/effort.h"

namespace muster::worker {

// The report stage. Its threads send tasks' output to the server as it appears, a piece of each in
// turn, and hold a task's report back until its output is durable. While the server is away, output
// waits on the worker's disk.
class Shipper {
 public:
  struct Shipment;
  using ShipmentPtr = std::shared_ptr<Shipment>;

  Shipper(const WorkerOptions& worker, Duration stall);

  // Cuts off the calls that have stalled, so that they are made again on new connections. After a
  // break in the contact, it asks how much the server has of each running task's output.
  void OnContact(const client::Contact& contact);

  [[nodiscard]] ShipmentPtr Open(client::TaskPtr task);
  // Waits a while if the worker is out of disk or descriptors, and only then cuts the output.
  void Append(const ShipmentPtr& shipment, process::Stream stream, std::string_view data);
  // Adds the output's digests to the report, and delivers it.
  void Close(const ShipmentPtr& shipment, v1::Report report,
             const client::Executor::Deliver& deliver);

 private:
  // What one thread is doing.
  struct Line {
    std::stop_source cut;
    std::optional<MonoTime> busy_since;
  };

  void AskAgain(const ShipmentPtr& shipment);
  void Schedule(const ShipmentPtr& shipment, Duration delay);
  void Run(const std::stop_token& closing, Line& line);
  void Converse(const std::stop_token& cut, Line& line);
  void GiveUpIfStalled(Shipment& shipment, const Result<>& sent) const;

  const Endpoint endpoint_;
  const std::string worker_;
  staging::Deadline deadline_;
  const std::filesystem::path scratch_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<MonoTime, ShipmentPtr> due_;
  std::set<ShipmentPtr> open_;
  MonoTime contact_since_;
  std::vector<Line> lines_;
  std::vector<std::jthread> threads_;
};

}  // namespace muster::worker
