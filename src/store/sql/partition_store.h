#pragma once

#include <memory>
#include <string>

#include "store/sql/pool.h"
#include "store/store.h"

namespace muster::store::sql {

// One partition's rows.
std::unique_ptr<Store> PartitionOf(std::shared_ptr<Pool> pool, std::string name);

}  // namespace muster::store::sql
