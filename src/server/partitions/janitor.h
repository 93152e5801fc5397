#pragma once

#include <stop_token>
#include <thread>

#include "server/api/backend.h"

namespace muster::server {

// Retention. A job that ended more than `keep` ago first becomes expired, in one commit, and so
// vanishes whole. Its rows and output are then deleted in slices, which a crash may interrupt.
// It also folds old usage into days, and trims the journal.
class Janitor {
 public:
  Janitor(Backend& backend, Duration keep);

 private:
  void Run(const std::stop_token& stop);
  // Each returns whether it found anything to do.
  Result<bool> ExpireSome();
  Result<bool> PurgeSome();
  Result<bool> FoldSome();
  Result<bool> TrimSome();

  Backend& backend_;
  const Duration keep_;
  std::jthread thread_;
};

}  // namespace muster::server
