#include "server/api/watchers.h"

#include <algorithm>
#include <set>

#include "server/api/bell.h"

namespace muster::server {

void Watchers::Add(JobId job, std::shared_ptr<Watcher> watcher) {
  const std::scoped_lock lock(mutex_);
  watchers_[job].push_back(std::move(watcher));
}

void Watchers::Remove(JobId job, const Watcher* watcher) {
  const std::scoped_lock lock(mutex_);
  const auto entry = watchers_.find(job);
  if (entry == watchers_.end()) return;
  Audience& audience = entry->second;
  const auto* const found = std::ranges::find(audience, watcher, &std::shared_ptr<Watcher>::get);
  if (found != audience.end()) audience.erase(found);
  if (audience.empty()) watchers_.erase(entry);
}

// Watchers are called with no lock held, so that they may add and remove themselves.
Watchers::Audience Watchers::Of(JobId job) {
  const std::scoped_lock lock(mutex_);
  const auto entry = watchers_.find(job);
  return entry == watchers_.end() ? Audience() : entry->second;
}

void Watchers::Publish(const std::vector<core::JobChange>& changes) {
  std::set<std::shared_ptr<Watcher>> told;
  for (const core::JobChange& change : changes) {
    for (const auto& watcher : Of(change.record.id)) {
      watcher->OnChange(change);
      told.insert(watcher);
    }
  }
  for (const auto& watcher : told) watcher->OnBatchEnd();
}

void Watchers::PublishOutput(JobId job) {
  for (const auto& watcher : Of(job)) watcher->OnOutput();
}

void Watchers::Reset(const Error& cause) {
  std::unique_lock lock(mutex_);
  const auto all = watchers_;
  lock.unlock();
  for (const auto& [job, audience] : all) {
    for (const auto& watcher : audience) watcher->OnReset(cause);
  }
}

class NewsWait::Bell final : public Watcher {
 public:
  explicit Bell(Of what) : what_(what) {}

  void OnChange(const core::JobChange& change) override {
    if (what_ == Of::kAnything || change.record.phase >= core::Phase::kDone) bell_.Ring();
  }
  void OnOutput() override {
    if (what_ == Of::kAnything) bell_.Ring();
  }
  void OnReset(const Error& /*cause*/) override { bell_.Ring(); }

  bool Wait(Duration longest) { return bell_.Wait(longest); }

 private:
  const Of what_;
  server::Bell bell_;
};

NewsWait::NewsWait(Watchers& watchers, JobId job, Of what)
    : watchers_(watchers), job_(job), bell_(std::make_shared<Bell>(what)) {
  watchers_.Add(job_, bell_);
}

NewsWait::~NewsWait() { watchers_.Remove(job_, bell_.get()); }

bool NewsWait::Wait(Duration longest) { return bell_->Wait(longest); }

}  // namespace muster::server
