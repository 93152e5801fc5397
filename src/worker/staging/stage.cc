#include "worker/staging/stage.h"

#include <algorithm>
#include <system_error>

namespace muster::staging {

void Stage::Close() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
    for (const EntryPtr& entry : running_) entry->effort->Stop();
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Stage::Add(Job job) {
  auto entry = std::make_shared<Entry>();
  entry->job = std::move(job);
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(entry));
    Staff();
  }
  changed_.notify_one();
}

std::size_t Stage::Startable() const {
  return closing_ ? 0 : std::min(waiting_.size(), width_ - running_.size());
}

void Stage::Staff() {
  try {
    for (; spare_threads_ < Startable(); ++spare_threads_) threads_.emplace_back([this] { Run(); });
  } catch (const std::system_error&) {
    return;  // Out of threads: the job waits for one that is busy, or for the next patrol.
  }
}

void Stage::Patrol() {
  std::vector<std::pair<EntryPtr, Error>> failed;
  const auto fails = [&](const EntryPtr& entry) {
    const bool is_stopped = entry->job.stop.stop_requested();
    if (!is_stopped && !(entry->effort && entry->effort->is_stalled())) return false;
    failed.emplace_back(entry, is_stopped ? Error{.code = Code::kCancelled, .message = "stopped"}
                                          : entry->effort->Stalled());
    return true;
  };
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(waiting_, fails);
    std::erase_if(running_, fails);
    Staff();
  }
  if (!failed.empty()) changed_.notify_all();
  for (auto& [entry, error] : failed) {
    if (entry->effort) entry->effort->Stop();
    entry->job.done(std::unexpected(std::move(error)));
  }
}

void Stage::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || Startable() > 0; });
    if (closing_) return;
    EntryPtr entry = std::move(waiting_.front());
    waiting_.pop_front();
    Effort& effort = entry->effort.emplace(deadline_);
    running_.push_back(entry);
    --spare_threads_;
    lock.unlock();

    Result<> result;
    {
      const std::stop_callback on_stop(entry->job.stop, [&] { effort.Stop(); });
      result = entry->job.work(effort);
    }
    lock.lock();
    const bool is_awaited = std::erase(running_, entry) > 0;
    ++spare_threads_;
    lock.unlock();
    if (is_awaited) entry->job.done(std::move(result));
    entry.reset();
    lock.lock();
  }
}

}  // namespace muster::staging
