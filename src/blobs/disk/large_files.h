#pragma once

#include <filesystem>

#include "base/file.h"
#include "blobs/checks.h"
#include "blobs/disk/index.h"

namespace muster::blobs::disk {

// Of the cache in `directory`, wherever it is just now.
Result<Fd> OpenLargeFile(const std::filesystem::path& directory, const Item& item);
// What the disk cannot read counts as damage.
Source SourceOf(Fd file);

// The files of blobs that are too big for the index.
//
// A file is in "limbo/" while a commit that adds or forgets it is under way, and the index then
// decides where it goes. So a start after a crash looks at those few, and at none of the rest.
class LargeFiles {
 public:
  LargeFiles(std::filesystem::path directory, Index& index)
      : directory_(std::move(directory)), index_(index) {}

  // Settles what the last server left in limbo.
  Result<> Recover() const;

  // In limbo.
  [[nodiscard]] Result<Fd> Create(const Item& item) const;
  // Makes a file from Create durable, and adds it to the index.
  Result<> Commit(const Item& item, const Fd& file) const;
  [[nodiscard]] Result<Fd> Open(const Item& item) const { return OpenLargeFile(directory_, item); }
  void MoveToLimbo(const Item& item) const;
  // Shelves a file if the index names it, and deletes it if not.
  void Settle(const Item& item) const;

 private:
  const std::filesystem::path directory_;
  Index& index_;
};

}  // namespace muster::blobs::disk
