#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "client/worker/holdings.h"
#include "simulation/sim_server.h"

namespace muster::simulation {

// A machine with a worker on it: the real holdings, with imaginary processes.
class SimWorker {
 public:
  struct Birth {
    std::string name;
    bool is_big = false;  // It can run every task that the simulation submits.
    std::string version;
    std::string fleet;  // If it has one, it is not started again when it ends.
    std::string node;   // Any, if it is empty.
  };
  SimWorker(Stage& stage, const Birth& birth);

  // `server` is null while there is none.
  void Step(SimServer* server);
  void Leave();
  [[nodiscard]] const std::string& name() const { return hello_.name(); }
  [[nodiscard]] bool HoldsNothing() const { return holdings_->empty(); }
  [[nodiscard]] bool has_exited() const { return has_exited_; }

 private:
  struct Process {
    client::TaskPtr task;
    MonoTime ends_at;
    bool has_exited = false;
  };

  void Boot();
  void Disconnect();
  void Listen();
  void Work();
  // Returns whether it is over.
  bool Advance(Process& process);
  void Speak();

  Stage& stage_;
  v1::Hello hello_;
  client::Holdings::Settings settings_;
  std::optional<client::Holdings> holdings_;
  std::shared_ptr<Stream> stream_;
  std::map<AttemptId, Process> processes_;
  Resources free_;
  bool has_exited_ = false;
  MonoTime paused_until_;
  MonoTime reconnect_at_;
  google::protobuf::RepeatedField<std::uint64_t> falsely_given_back_;
};

}  // namespace muster::simulation
