#pragma once

#include <memory>
#include <stop_token>

#include "base/time.h"

namespace muster::client {
class Connection;
}

namespace muster::server {

// Where a partition's calls go.
struct Route {
  bool is_here = true;
  std::shared_ptr<const client::Connection> peer;  // Otherwise. Null while nobody can take them.
  std::stop_token moved;                           // It has changed.
  Duration patience{0};                            // How long a call may wait for an owner.
};

}  // namespace muster::server
