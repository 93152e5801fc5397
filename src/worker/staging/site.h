#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "worker/process/identity.h"
#include "worker/staging/effort.h"
#include "worker/staging/file_cache.h"
#include "worker/staging/work_directory.h"

namespace muster::staging {

// A work directory in use: its cache, and a thread that removes the directories of tasks.
class Site {
 public:
  // What a task leaves.
  struct Litter {
    std::string name;
    std::vector<FileCache::CopyPtr> loans;
    bool was_exposed = false;  // The loans were sealed, and the task may have run.
    bool seals_tell = false;   // A seal that is whole proves its file untouched.
  };

  // `owner` is whom tasks run as, if not the worker.
  Site(WorkDirectory directory, std::int64_t cache_bytes, std::optional<process::Identity> owner);
  // Finishes removing.
  ~Site();

  // It only queues, so it may be called under any lock.
  void Discard(Litter litter);
  // Lends a hand while more than `most` wait, so that litter is not made faster than it goes.
  void ClearBacklog(std::size_t most, const Effort& effort);

  [[nodiscard]] const WorkDirectory& directory() const { return directory_; }
  [[nodiscard]] const std::optional<process::Identity>& owner() const { return owner_; }
  [[nodiscard]] bool stamps_every_write() const { return stamps_every_write_; }
  FileCache& cache() { return cache_; }

 private:
  void Sweep();
  void ClearOne(std::unique_lock<std::mutex>& lock, const std::function<void()>& on_step);

  const WorkDirectory directory_;
  const std::optional<process::Identity> owner_;
  const bool stamps_every_write_;
  FileCache cache_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Litter> litter_;
  bool closing_ = false;
  std::thread sweeper_;
};

// One task's directory, which goes when this does. Until it is handed over, only the worker's
// account can enter it.
class TaskDirectory {
 public:
  static Result<std::unique_ptr<TaskDirectory>> Create(std::shared_ptr<Site> site,
                                                       const Effort& effort);
  TaskDirectory(std::shared_ptr<Site> site, std::string name);
  TaskDirectory(const TaskDirectory&) = delete;
  TaskDirectory& operator=(const TaskDirectory&) = delete;
  ~TaskDirectory() { site_->Discard(std::move(litter_)); }

  // The copy goes back to the cache once the directory is gone, if it is untouched.
  void Hold(FileCache::CopyPtr loan) { litter_.loans.push_back(std::move(loan)); }
  // Makes something in it the task's own. It follows no link at the path's end.
  Result<> Give(const std::string& path) const;
  Result<> HandOver();

  [[nodiscard]] Site& site() const { return *site_; }
  [[nodiscard]] const Fd& fd() const { return fd_; }
  [[nodiscard]] std::string path() const {
    return site_->directory().path / "tasks" / litter_.name;
  }

 private:
  const std::shared_ptr<Site> site_;
  Site::Litter litter_;
  Fd fd_;
};

}  // namespace muster::staging
