#include "server/monitor/feed.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "server/api/convert.h"
#include "server/api/lookup.h"

namespace muster::server {
namespace {

constexpr std::size_t kMostJobs = 100;

void Fill(const core::JobRecord& job, v1::Changes::JobProgress& wire) {
  wire.set_id(Number(job.id));
  wire.set_state(StateOfJob(job));
  ToWire(job.counts, *wire.mutable_counts());
  wire.set_finished(job.phase >= core::Phase::kDone);
}

std::string Missed() {
  v1::Changes changes;
  changes.set_missed(true);
  return changes.SerializeAsString();
}

}  // namespace

class Feed::Reader final : public ByteConversation, public std::enable_shared_from_this<Reader> {
 public:
  Reader(Feed& feed, Caller caller, Wake wake)
      : feed_(feed), caller_(std::move(caller)), wake_(std::move(wake)) {}

  bool WantsInput() override { return !has_asked_; }
  void OnInput(std::string& message) override {
    if (!request_.ParseFromString(message)) {
      OnEndOfInput();
      return;
    }
    has_asked_ = true;
    if (request_.job().empty()) Send(Missed());
    feed_.Join(shared_from_this(), !request_.job().empty());
  }
  void OnEndOfInput() override {
    if (!has_asked_.exchange(true))
      End(Fail(Code::kInvalid, "the call has no request that can be read"));
  }
  bool TakeOutput(std::string& message) override {
    const std::scoped_lock lock(mutex_);
    if (!unsent_) return false;
    message = *std::exchange(unsent_, std::nullopt);
    return true;
  }
  std::optional<Result<>> Ending() override {
    const std::scoped_lock lock(mutex_);
    return unsent_ ? std::nullopt : ending_;
  }
  void OnClosed() override {
    is_closed_ = true;
    feed_.Leave(this);
  }

  // News of one job is whole, so it replaces what came before.
  void Send(const std::string& message) {
    std::unique_lock lock(mutex_);
    if (ending_) return;
    const bool is_behind = unsent_.has_value();
    unsent_ = is_behind && request_.job().empty() ? Missed() : message;
    lock.unlock();
    if (!is_behind) wake_();
  }
  void Send(const Progress& job) {
    v1::Changes changes;
    *changes.add_jobs() = job;
    Send(changes.SerializeAsString());
    if (job.finished()) End({});
  }
  void End(const Result<>& ending) {
    std::unique_lock lock(mutex_);
    if (!ending_) ending_ = ending;
    lock.unlock();
    wake_();
  }

  Result<store::JobRow> FindItsJob(store::Store& store) const {
    return FindJob(store, caller_, request_.job());
  }
  [[nodiscard]] bool is_closed() const { return is_closed_; }

 private:
  Feed& feed_;
  const Caller caller_;
  const Wake wake_;
  v1::WatchRequest request_;
  std::atomic<bool> has_asked_ = false;
  std::atomic<bool> is_closed_ = false;

  std::mutex mutex_;
  std::optional<std::string> unsent_;
  std::optional<Result<>> ending_;
};

std::shared_ptr<ByteConversation> Feed::Open(const Caller& caller, ByteConversation::Wake wake) {
  return std::make_shared<Reader>(*this, caller, std::move(wake));
}

void Feed::Join(const std::shared_ptr<Reader>& reader, bool wants_one_job) {
  std::unique_lock lock(mutex_);
  const bool is_open = is_open_;
  if (is_open) (wants_one_job ? arriving_ : of_all_).push_back(reader);
  lock.unlock();
  if (!is_open) reader->End(Fail(Code::kUnavailable, "it is stopping, or handing over"));
  if (wants_one_job) on_news_();
}

void Feed::Leave(const Reader* reader) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(of_all_, [&](const auto& each) { return each.get() == reader; });
  std::erase_if(of_one_, [&](const auto& each) { return each.second.get() == reader; });
}

// It reads the job again once its changes are being noted, so that none falls in between.
void Feed::Introduce(const std::shared_ptr<Reader>& reader) {
  Result<store::JobRow> job = reader->FindItsJob(store_);
  if (job) {
    std::unique_lock lock(mutex_);
    if (!reader->is_closed()) of_one_.emplace(job->record.id, reader);
    lock.unlock();
    job = FindJob(store_, job->record.id);
  }
  if (!job) {
    reader->End(std::unexpected(job.error()));
    return;
  }
  Progress progress;
  Fill(job->record, progress);
  reader->Send(progress);
}

void Feed::Note(const store::Writes& writes) {
  const std::scoped_lock lock(mutex_);
  if (of_all_.empty() && of_one_.empty()) return;
  const core::Changes& changes = writes.changes;
  v1::Changes& news = news_ ? *news_ : news_.emplace();
  for (const core::JobChange& change : changes.jobs) {
    const JobId id = change.record.id;
    if (jobs_.size() < kMostJobs || jobs_.contains(id) || of_one_.contains(id)) {
      Fill(change.record, jobs_[id]);
    } else {
      news.set_more_jobs(true);
    }
  }
  const bool workers =
      !changes.workers.empty() || !changes.forgotten_workers.empty() || changes.cordons;
  const bool work = workers || !changes.jobs.empty();
  if (workers) news.set_workers(true);
  if (work || changes.tree || !changes.deployments.empty()) news.set_queues(true);
  if (work || !changes.deployments.empty() || !changes.versions.empty()) news.set_deployments(true);
  if (work || changes.HasFleetRecords()) news.set_fleets(true);
  if (!writes.journal.empty()) news.set_events(true);
}

std::size_t Feed::Tick() {
  std::unique_lock lock(mutex_);
  std::optional<v1::Changes> news = std::exchange(news_, std::nullopt);
  const std::map<JobId, Progress> jobs = std::exchange(jobs_, {});
  const Readers arriving = std::exchange(arriving_, {});
  const Readers of_all = of_all_;
  const auto of_one = of_one_;
  lock.unlock();

  for (const auto& [id, reader] : of_one) {
    if (const auto job = jobs.find(id); job != jobs.end()) reader->Send(job->second);
  }
  if (news) {
    for (const auto& [id, job] : jobs) {
      if (std::cmp_less(news->jobs_size(), kMostJobs)) {
        *news->add_jobs() = job;
      } else {
        news->set_more_jobs(true);
      }
    }
    const std::string message = news->SerializeAsString();
    for (const auto& reader : message.empty() ? Readers() : of_all) reader->Send(message);
  }
  for (const auto& reader : arriving) Introduce(reader);
  return of_all.size() + of_one.size();
}

void Feed::Reset(const Error& cause) {
  std::unique_lock lock(mutex_);
  Readers all = std::exchange(of_all_, {});
  std::ranges::move(std::exchange(arriving_, {}), std::back_inserter(all));
  for (auto& [id, reader] : std::exchange(of_one_, {})) all.push_back(std::move(reader));
  lock.unlock();
  for (const auto& reader : all) reader->End(std::unexpected(cause));
}

void Feed::SetOpen(bool is_open) {
  const std::scoped_lock lock(mutex_);
  is_open_ = is_open;
}

std::size_t Feed::readers() {
  const std::scoped_lock lock(mutex_);
  return of_all_.size() + of_one_.size();
}

}  // namespace muster::server
