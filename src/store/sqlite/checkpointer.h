#pragma once

#include <condition_variable>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <thread>

#include "store/sqlite/database.h"

namespace muster::store::sqlite {

// Folds the write-ahead log into the database, which SQLite would do within whichever commit found
// it long. Most is folded on a thread of its own. The log starts over only once all of it is, so
// the writer folds the little that it has added meanwhile.
class Checkpointer {
 public:
  Checkpointer(std::filesystem::path path, Database& writer);

  // By whoever holds the writer.
  void AfterCommit();

 private:
  enum class Stage : std::uint8_t { kIdle, kFolding, kNearlyFolded };

  void Run(const std::stop_token& stop);

  const std::filesystem::path path_;
  Database& writer_;
  std::mutex mutex_;
  std::condition_variable_any wake_;
  Stage stage_ = Stage::kIdle;
  std::jthread thread_;
};

}  // namespace muster::store::sqlite
