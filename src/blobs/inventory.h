#pragma once

#include <memory>
#include <vector>

#include "blobs/checks.h"
#include "blobs/item.h"
#include "blobs/storage.h"

namespace muster::blobs {

// A cache's index and files, to be read with no effect on them.
class Inventory {
 public:
  virtual ~Inventory() = default;

  // The next few, in order of key. None at the end.
  virtual Result<std::vector<Item>> After(const std::string& key) = 0;
  virtual Result<std::optional<Found>> Find(const std::string& key) = 0;
  // Of an item that has a file. One that is gone reads as empty.
  virtual Result<Source> OpenFileOf(const Item& item) = 0;
};

std::unique_ptr<Contents> ContentsOf(std::unique_ptr<BlobStore> logs,
                                     std::unique_ptr<Inventory> inventory);

}  // namespace muster::blobs
