#include "providers/kubernetes/login.h"

#include "base/clock.h"

namespace muster::providers::kubernetes {
namespace {

using namespace std::chrono_literals;

constexpr auto kRereadAfter = 60s;
constexpr auto kRenewBeforeExpiry = 10s;

bool IsExpiring(const Grant& grant) {
  return grant.expires_at && WallNow() + kRenewBeforeExpiry > *grant.expires_at;
}

}  // namespace

Result<Credentials> Login::Current(const std::stop_token& stop) {
  const std::lock_guard lock(mutex_);
  if (!found_ || MonoNow() >= stale_at_) {
    // The Pods stay where they are when someone changes the current context.
    const CredentialsChoice same{choice_.kubeconfig, found_ ? found_->context : choice_.context};
    MUSTER_ASSIGN(Credentials fresh, FindCredentials(same, around_));
    if (found_) fresh.namespace_name = found_->namespace_name;
    found_ = std::move(fresh);
    stale_at_ = MonoNow() + kRereadAfter;
  }
  Credentials current = *found_;
  if (!current.plugin) return current;

  if (!grant_ || IsExpiring(*grant_)) {
    MUSTER_ASSIGN(grant_, RunPlugin(*current.plugin, current.peer, stop));
  }
  current.token = grant_->token;
  if (!grant_->client_certificate.empty()) {
    current.peer.client_certificate = grant_->client_certificate;
    current.peer.client_key = grant_->client_key;
  }
  return current;
}

void Login::Forget() {
  const std::lock_guard lock(mutex_);
  stale_at_ = {};
  grant_.reset();
}

}  // namespace muster::providers::kubernetes
