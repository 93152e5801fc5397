#pragma once

#include <memory>

#include "store/postgres/connections.h"

namespace muster::store::postgres {

std::shared_ptr<Membership> MembershipOf(std::shared_ptr<Connections> pool);

}  // namespace muster::store::postgres
