#pragma once

#include <span>

#include "blobs/bucket/bucket.h"
#include "blobs/checks.h"
#include "blobs/shared/tables.h"

// The objects of the items that are too big for a row. One is written before the row that names it
// and removed after, and its name is never used again. So a crash leaves at worst a stray.
namespace muster::blobs::shared {

// They are spread over this many directories.
constexpr unsigned kShelves = 256;
std::string ShelfNumbered(unsigned number);
std::string ObjectOf(const Item& item);

// Writes the bytes of those that have a file, several at a time.
Result<> UploadObjects(Bucket& bucket, std::span<const Change> changes);
// What this fails to remove is a stray.
void RemoveDisplaced(Bucket& bucket, std::span<const Change> changes);

// It reads ahead. An object that is not there reads as empty. `before_fetch` may be null.
Source SourceOf(Bucket& bucket, Item item, std::function<void()> before_fetch = nullptr);
// From its row or its object, unchecked.
Result<std::string> BytesOf(Bucket& bucket, Found found);

}  // namespace muster::blobs::shared
