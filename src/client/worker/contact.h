#pragma once

#include "base/time.h"

namespace muster::client {

// The latest stretch of time throughout which the server is known to have been there: one stream
// stayed up, the lease did not lapse, and what was sent at its end has been answered.
struct Contact {
  MonoTime since;
  MonoTime until;
};

}  // namespace muster::client
