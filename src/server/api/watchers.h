#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/inlined_vector.h>

#include "core/changes.h"

namespace muster::server {

// These are called from the thread that commits, so they must be quick.
class Watcher {
 public:
  virtual ~Watcher() = default;
  virtual void OnChange(const core::JobChange& change) = 0;
  // After the last change of a batch, if it has had any.
  virtual void OnBatchEnd() {}
  virtual void OnOutput() {}
  // Changes may have been missed.
  virtual void OnReset(const Error& cause) = 0;
};

// Who wants to hear of which job.
class Watchers {
 public:
  void Add(JobId job, std::shared_ptr<Watcher> watcher);
  void Remove(JobId job, const Watcher* watcher);

  void Publish(const std::vector<core::JobChange>& changes);
  void PublishOutput(JobId job);
  void Reset(const Error& cause);

 private:
  using Audience = absl::InlinedVector<std::shared_ptr<Watcher>, 1>;

  Audience Of(JobId job);

  std::mutex mutex_;
  absl::btree_map<JobId, Audience> watchers_;
};

// Lets a thread sleep until there is news of a job. Any amount of news is one wake-up.
class NewsWait {
 public:
  enum class Of : std::uint8_t { kEnd, kAnything };

  NewsWait(Watchers& watchers, JobId job, Of what);
  NewsWait(const NewsWait&) = delete;
  NewsWait& operator=(const NewsWait&) = delete;
  ~NewsWait();

  // Returns true at once if there has been news since it last returned.
  bool Wait(Duration longest);

 private:
  class Bell;
  Watchers& watchers_;
  const JobId job_;
  const std::shared_ptr<Bell> bell_;
};

}  // namespace muster::server
