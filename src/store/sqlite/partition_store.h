#pragma once

#include <memory>
#include <string>

#include "store/sqlite/store_file.h"

namespace muster::store::sqlite {

// One partition's rows.
std::unique_ptr<Store> PartitionOf(std::shared_ptr<StoreFile> file, std::string name);

}  // namespace muster::store::sqlite
