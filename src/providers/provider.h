#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/fleets/commands.h"

namespace muster::providers {

// How a worker reaches its server.
struct Access {
  std::string server;  // As --server takes it.
  std::string token;   // A worker's.
  std::string partition;
  std::string tls_ca;  // PEM, or empty.
};

// This server's time in charge of a fleet.
struct Tenure {
  WallTime began;
  bool is_shared = false;  // Other servers may have had it before, on other machines.
  // For any thread. While it is false another server may be in charge, and what this one was last
  // told is no ground for changing anything.
  std::function<bool()> is_held = [] { return true; };
};

// What a fleet has committed to, for the members whose templates name one kind of provider.
struct Wanted {
  struct Member {
    core::MemberView view;
    const core::Template* made_from = nullptr;
  };
  std::string fleet;
  core::Scheduling scheduling = core::Scheduling::kPacked;
  Access access;
  Tenure tenure;
  std::vector<Member> members;
};

// Starts and stops the workers of one fleet. It is told of states, never of events, and only once
// they are durable. So one that is made anew after a crash finishes what the last left undone.
class Provider {
 public:
  // For any thread, and it does not block. A report is lost if its commit fails, so one is repeated
  // for as long as a later Converge shows that it has had no effect.
  using Reporter = std::function<void(core::ProviderReport)>;

  // It leaves the workers running.
  virtual ~Provider() = default;

  // Called from one thread, after each change and about once a second. It must not wait for a
  // worker, a script or a network, nor keep pointers into `wanted`.
  virtual void Converge(const Wanted& wanted) = 0;
};

}  // namespace muster::providers
