#pragma once

#include <filesystem>

#include "blobs/inventory.h"

namespace muster::blobs {

// It is empty if no cache was ever in the directory.
std::unique_ptr<Inventory> InventoryOfDisk(std::filesystem::path directory);

}  // namespace muster::blobs
