#pragma once

#include <functional>

#include "engine/engine.h"
#include "server/api/lookup.h"
#include "server/api/watchers.h"
#include "server/cluster/route.h"
#include "server/listen.h"
#include "server/output/output_store.h"

namespace muster::blobs {
class Cache;
}
namespace muster::reapi {
class Farm;
}

namespace muster::server {

class Directory;
class Keyring;
class Partitions;
class Pulse;
class QueueApplier;
class Recaps;
class Relays;
class Switchboard;

// What the handlers of one partition work with.
struct Backend {
  store::Store& store;
  engine::Engine& engine;
  Switchboard& switchboard;
  Watchers& watchers;
  OutputStore& outputs;
  Pulse& pulse;
  Recaps& recaps;
  std::string partition;
};

// What belongs to the whole server.
struct Site {
  Partitions& partitions;
  QueueApplier& applier;
  Keyring& keyring;
  blobs::Cache& cache;
  reapi::Farm& farm;
  // These two are null for a server that is alone.
  Directory* directory = nullptr;
  Relays* relays = nullptr;
  std::string address;      // Of its gRPC port.
  bool is_loopback = true;  // No other machine can reach that.
  ListenAddress http;
  bool has_tls = false;
};

// One call, whichever door it came in by. Its handler may block.
struct Call {
  Site& site;
  Backend& backend;
  Caller caller;
  std::string_view authorization;  // As it was sent.
  Route route;                     // A handler sees only calls that are to be served here.
  bool was_forwarded = false;
  std::function<bool()> is_abandoned;

  // For the journal: what the caller has just done. The sentence has no subject: "is deleted".
  [[nodiscard]] store::JournalEntry Deed(store::Subject subject, std::string name,
                                         std::string action, std::string_view sentence) const;
};

// How often a handler that is waiting looks whether its caller has gone, or lost its token.
constexpr Duration kAbandonCheck = std::chrono::milliseconds(500);

}  // namespace muster::server
