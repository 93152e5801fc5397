#pragma once

#include <fcntl.h>

#include <gtest/gtest.h>

#include "base/file.h"
#include "store/sample_writes.h"
#include "store/sqlite/damage.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch.h"

namespace muster::store::sqlite {

namespace fs = std::filesystem;

class SqliteTest : public testing::Test {
 protected:
  void SetUp() override { Reopen(); }

  void Close() {
    store_.reset();
    catalog_.reset();
  }
  void Reopen() {
    Close();
    catalog_ = OpenCatalog({.path = path_}).value();
    store_ = catalog_->OpenPartition(kDefaultPartition);
    epoch_ = store_->TakeOver().value();
  }
  void Commit(const Writes& writes) { ASSERT_TRUE(store_->Commit(epoch_, writes)); }

  // The files as a crash would leave them, with the log not folded in.
  fs::path CopyAsCrashed() {
    fs::path copy = scratch_ / "crashed.db";
    fs::copy_file(path_, copy);
    fs::copy_file(LogPath(path_), LogPath(copy));
    fs::copy_file(MarkerPath(path_), MarkerPath(copy));
    return copy;
  }
  static void Zero(const fs::path& file, std::uint64_t offset, std::size_t size = 8192) {
    ASSERT_TRUE(WriteAt(OpenFile(file, O_WRONLY).value(), offset, std::string(size, '\0')));
  }

  const Scratch scratch_;
  const fs::path path_ = scratch_ / "muster.db";
  std::unique_ptr<Catalog> catalog_;
  std::unique_ptr<Store> store_;
  Epoch epoch_{};
};

}  // namespace muster::store::sqlite
