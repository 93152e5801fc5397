#pragma once

#include <mutex>
#include <optional>
#include <stop_token>
#include <utility>

#include "base/result.h"
#include "base/time.h"
#include "providers/kubernetes/credentials.h"
#include "providers/kubernetes/plugin.h"

namespace muster::providers::kubernetes {

// Keeps credentials fresh, as tokens rotate and expire. For any thread.
class Login {
 public:
  Login(CredentialsChoice choice, Surroundings around)
      : choice_(std::move(choice)), around_(std::move(around)) {}

  // With what the plugin grants filled in, if there is one.
  Result<Credentials> Current(const std::stop_token& stop);
  // The API server has refused them.
  void Forget();

 private:
  const CredentialsChoice choice_;
  const Surroundings around_;

  std::mutex mutex_;
  std::optional<Credentials> found_;
  MonoTime stale_at_;
  std::optional<Grant> grant_;
};

}  // namespace muster::providers::kubernetes
