#pragma once

#include <map>
#include <string>
#include <vector>

#include "simulation/sim_server.h"

namespace muster::simulation {

// Users and operators, who do at random all that the API allows, and repeat what goes unanswered.
class SimUsers {
 public:
  explicit SimUsers(Stage& stage) : stage_(stage) {}

  void Step(SimServer& server, const std::string& some_worker);
  void ChangeWorker(SimServer& server, const std::string& name, const core::WorkerChange& change);
  static void LiftCordons(SimServer& server);
  // One that has started once has no deadline, and there may no longer be enough nodes for it.
  void CancelSpreadGangs(SimServer& server) const;

 private:
  engine::Submission InventJob();
  core::Policy InventPolicy();
  core::Routing InventRouting();
  void ChangeRollout(SimServer& server);
  void Submit(SimServer& server, const engine::Submission& submission);
  void Upload(SimServer& server);
  void AddAction(SimServer& server);
  void ApplyTree(SimServer& server);
  void Meddle(SimServer& server, JobId id, std::uint32_t tasks);

  Stage& stage_;
  // Many tasks of a few odd sizes, which makes the races of prefetching common.
  const bool is_plain_ = stage_.dice.OneIn(4);
  std::uint32_t jobs_invented_ = 0;
  std::vector<engine::Submission> builds_;  // What the actions of each have in common.
  std::uint64_t trees_invented_ = 0;
  std::vector<store::JobInfo> spread_gangs_;
  std::map<std::string, engine::Submission> unanswered_;
  std::map<JobId, std::uint32_t> sizes_;  // Of the jobs that were acknowledged.
};

}  // namespace muster::simulation
