#pragma once

#include <functional>

#include "engine/engine.h"
#include "server/api/lookup.h"
#include "server/api/watchers.h"
#include "server/output/output_store.h"

namespace muster::server {

// What the handlers of one partition work with.
struct Backend {
  store::Store& store;
  engine::Engine& engine;
  Watchers& watchers;
  OutputStore& outputs;
  std::string partition;
  std::string address;  // Of this server's gRPC port.
};

// One call, whichever door it came in by. Its handler may block.
struct Call {
  Backend& backend;
  Caller caller;
  std::function<bool()> is_abandoned;
};

// How often a handler that is waiting looks whether its caller has gone.
constexpr Duration kAbandonCheck = std::chrono::milliseconds(500);

}  // namespace muster::server
