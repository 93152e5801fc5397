#include "store/sqlite/checkpointer.h"

#include <functional>

namespace muster::store::sqlite {
namespace {

constexpr int kLongLogPages = 1000;  // As SQLite has it.

}  // namespace

Checkpointer::Checkpointer(std::filesystem::path path, Database& writer)
    : path_(std::move(path)), writer_(writer) {
  writer_.LeaveLogToCaller();
}

void Checkpointer::AfterCommit() {
  if (writer_.log_pages() < kLongLogPages) return;
  const std::scoped_lock lock(mutex_);
  if (stage_ == Stage::kNearlyFolded) {
    writer_.FoldLog();
    stage_ = Stage::kIdle;
  } else if (stage_ == Stage::kIdle) {
    stage_ = Stage::kFolding;
    if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&Checkpointer::Run, this));
    wake_.notify_one();
  }
}

void Checkpointer::Run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return stage_ == Stage::kFolding; })) {
    lock.unlock();
    try {
      Database db(path_);
      db.QueryInteger("PRAGMA wal_checkpoint(PASSIVE)");
    } catch (const Failure&) {  // NOLINT(bugprone-empty-catch): the writer then folds it all.
    }
    lock.lock();
    stage_ = Stage::kNearlyFolded;
  }
}

}  // namespace muster::store::sqlite
