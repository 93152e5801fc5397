#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "providers/kubernetes/api.h"
#include "providers/kubernetes/convergence.h"
#include "providers/kubernetes/login.h"
#include "providers/provider.h"

namespace muster::providers::kubernetes {

// A fleet's presence in one namespace of one cluster. One thread watches its Pods, and another
// takes the steps that its Convergence plans, one at a time.
class Site {
 public:
  // Of the blueprint it takes only what SecretNameOf does.
  Site(const Blueprint& blueprint, Goal goal, Provider::Reporter report,
       std::function<bool()> may_act);
  ~Site();

  void Want(Goal goal);

 private:
  void Watch(const std::stop_token& stop);
  void Act(const std::stop_token& stop);
  // Waits a moment for a change, and sends the reports that are due.
  std::vector<Step> AwaitSteps(const std::stop_token& stop);
  Result<> Take(const Step& step, Api& api) const;
  // Changes `convergence_`, and wakes the thread that acts.
  void Update(const auto& change);

  const std::string namespace_name_;
  const std::string owner_;
  const std::string secret_name_;
  const Provider::Reporter report_;
  const std::function<bool()> may_act_;
  Login login_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool has_changed_ = false;
  Convergence convergence_;

  std::jthread watcher_;
  std::jthread actor_;
};

}  // namespace muster::providers::kubernetes
