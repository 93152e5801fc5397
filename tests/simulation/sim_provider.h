#pragma once

#include <map>
#include <string>

#include "simulation/sim_worker.h"

namespace muster::simulation {

// Runs the workers of fleets. Like a real provider it goes only by what is durable, is slow, fails
// now and then, and repeats its reports.
class SimProvider {
 public:
  SimProvider(Stage& stage, store::Store& store) : stage_(stage), store_(store) {}

  // `server` is null while there is none.
  void Step(SimServer* server);
  // What operators do.
  void Disturb(SimServer& server);
  static void DeleteFleets(SimServer& server);
  [[nodiscard]] bool HasLeftNothing() const;

 private:
  void Converge(SimServer& server, const core::MemberRecord& member);
  void Start(SimServer& server, const core::MemberRecord& member);

  Stage& stage_;
  store::Store& store_;
  std::map<std::string, SimWorker> workers_;
};

}  // namespace muster::simulation
