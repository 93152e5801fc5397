#pragma once

#include <memory>

#include "store/catalog.h"
#include "store/sql/pool.h"

namespace muster::store::sql {

// `membership` is null unless servers share the pool.
std::unique_ptr<Catalog> CatalogOf(std::shared_ptr<Pool> pool,
                                   std::shared_ptr<Membership> membership);

}  // namespace muster::store::sql
