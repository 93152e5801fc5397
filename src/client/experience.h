#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "base/clock.h"
#include "client/target.h"

namespace muster::client {

// What this process has learnt of servers. A worker has half a dozen connections, and each would
// otherwise take seconds to find out for itself that the same server has frozen. Thread-safe.
class Experience {
 public:
  // Never destroyed, since calls may outlast main().
  static Experience& Shared() {
    static auto* const shared = new Experience;
    return *shared;
  }

  void NoteFailure(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    failures_[address] = MonoNow();
  }

  // The earliest of times if there was none.
  [[nodiscard]] MonoTime LastFailure(const std::string& address) const {
    const std::scoped_lock lock(mutex_);
    const auto found = failures_.find(address);
    return found == failures_.end() ? MonoTime::min() : found->second;
  }

  void NoteHandshake(const Target& target) {
    const std::scoped_lock lock(mutex_);
    proven_.emplace(target.tls_ca, target.tls_client_cert);
  }

  // Whether its files for TLS have ever led to a connection.
  [[nodiscard]] bool HasShakenHands(const Target& target) const {
    const std::scoped_lock lock(mutex_);
    return proven_.contains({target.tls_ca, target.tls_client_cert});
  }

 private:
  mutable std::mutex mutex_;
  std::map<std::string, MonoTime> failures_;
  std::set<std::pair<std::string, std::string>> proven_;
};

}  // namespace muster::client
