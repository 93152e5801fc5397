#include "server/api/session.h"

#include <mutex>
#include <set>

#include <absl/container/btree_map.h>

#include "base/limits.h"
#include "server/access/job_rights.h"
#include "server/api/convert.h"
#include "server/api/submitting.h"

namespace muster::server {
namespace {

// Past either, the client is held back.
constexpr std::size_t kMaxUnansweredBytes = 8 * kMiB;
constexpr std::size_t kMaxOutboxBytes = 4 * kMiB;
constexpr std::size_t kMaxUnhurriedBytes = 16 * kKiB;
constexpr std::size_t kResultOverhead = 64;
constexpr std::size_t kMaxRequestEntries = 10'000;
constexpr std::size_t kEntriesPerCommand = 256;

class Session final : public SessionConversation,
                      public Watcher,
                      public std::enable_shared_from_this<Session> {
 public:
  Session(Backend& backend, Caller caller, Wake wake)
      : backend_(backend), caller_(std::move(caller)), wake_(std::move(wake)) {}

  bool WantsInput() override {
    const std::scoped_lock lock(mutex_);
    return unanswered_bytes_ < kMaxUnansweredBytes && outbox_bytes_ < kMaxOutboxBytes;
  }

  void OnInput(v1::SessionRequest& request) override {
    if (std::cmp_greater(request.submissions_size() + request.follows_size(), kMaxRequestEntries)) {
      OnReset(Fail(Code::kInvalid, "one message can carry at most {} submissions and follows",
                   kMaxRequestEntries)
                  .error());
      return;
    }
    Post(request);
    const std::scoped_lock lock(mutex_);
    for (const v1::SessionRequest::Follow& follow : request.follows()) {
      Follow(JobId{follow.job()}, {.cursor = follow.cursor()}, /*is_behind=*/true);
    }
  }

  void OnEndOfInput() override {
    const std::scoped_lock lock(mutex_);
    input_ended_ = true;
  }

  bool TakeOutput(v1::SessionResponse& response) override {
    const std::scoped_lock lock(mutex_);
    while (!behind_.empty() && !IsOutboxFull()) CatchUp(behind_.extract(behind_.begin()).value());
    if (outbox_bytes_ == unhurried_bytes_ && outbox_bytes_ < kMaxUnhurriedBytes) return false;
    response = std::exchange(outbox_, {});
    outbox_bytes_ = unhurried_bytes_ = 0;
    return true;
  }

  std::optional<Result<>> Ending() override {
    const std::scoped_lock lock(mutex_);
    if (fault_) return std::unexpected(*fault_);
    if (input_ended_ && unanswered_bytes_ == 0 && followed_.empty() && outbox_bytes_ == 0)
      return Result<>();
    return std::nullopt;
  }

  void OnClosed() override {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    while (!followed_.empty()) Unfollow(followed_.begin()->first);
  }

  void OnChange(const core::JobChange& change) override {
    std::unique_lock lock(mutex_);
    const JobId job = change.record.id;
    const auto entry = followed_.find(job);
    if (entry == followed_.end() || behind_.contains(job)) return;
    Place& place = entry->second;
    v1::SessionResponse::Progress progress;
    while (place.cursor >= change.first_event() && place.cursor < change.record.events &&
           !IsOutboxFull()) {
      Add(change.events[place.cursor - change.first_event()], place, progress);
    }
    Send(change.record, std::move(progress));
    // Or the rest of the batch would have to be read back from the store.
    const bool is_filling = outbox_bytes_ >= kFullMessageBytes / 4;
    lock.unlock();
    if (is_filling) wake_();
  }

  void OnBatchEnd() override { wake_(); }

  void OnReset(const Error& cause) override {
    {
      const std::scoped_lock lock(mutex_);
      fault_ = cause;
    }
    wake_();
  }

 private:
  // How far the client has been told of a job.
  struct Place {
    std::uint64_t cursor = 0;
    std::uint32_t first_task = 0;
  };

  struct Entry {
    std::uint64_t tag = 0;
    bool follow = false;
    bool is_unhurried = false;
    Place start;
    engine::Submission submission;
    Result<engine::Accepted> accepted;
  };
  using Entries = std::vector<Entry>;

  // A command for every so many, which share their wake-ups and their commit.
  void Post(v1::SessionRequest& request) {
    Entries entries;
    entries.reserve(std::min<std::size_t>(request.submissions_size(), kEntriesPerCommand));
    for (v1::SessionRequest::Submission& each : *request.mutable_submissions()) {
      Result<engine::Submission> submission = ReadSubmission(caller_, *each.mutable_job());
      if (!submission) {
        const std::scoped_lock lock(mutex_);
        Answer(each.tag(), std::unexpected(submission.error()));
        continue;
      }
      const Place start{.first_task = submission->info.first_task};
      entries.emplace_back(each.tag(), each.follow(), each.follow() && each.unhurried(), start,
                           *std::move(submission));
      if (entries.size() == kEntriesPerCommand) Post(std::exchange(entries, {}));
    }
    if (!entries.empty()) Post(std::move(entries));
  }

  void Post(Entries entries) {
    std::size_t bytes = 0;
    for (const Entry& entry : entries) bytes += Weigh(entry.submission);
    std::unique_lock lock(mutex_);
    unanswered_bytes_ += bytes;
    lock.unlock();

    const auto shared = std::make_shared<Entries>(std::move(entries));
    const auto submit = [shared](engine::Partition& partition) -> Result<> {
      for (Entry& entry : *shared) entry.accepted = partition.Submit(std::move(entry.submission));
      return {};
    };
    const auto answer = [self = shared_from_this(), shared, bytes](const Result<>& committed) {
      self->AnswerAll(*shared, committed, bytes);
    };
    backend_.engine.Post(engine::MakeCommand(submit, answer, bytes));
  }

  void AnswerAll(Entries& entries, const Result<>& committed, std::size_t bytes) {
    std::unique_lock lock(mutex_);
    unanswered_bytes_ -= bytes;
    for (auto& [tag, follow, is_unhurried, start, submission, accepted] : entries) {
      if (!committed) accepted = std::unexpected(committed.error());
      const std::size_t before = outbox_bytes_;
      Answer(tag, accepted);
      if (accepted && is_unhurried) unhurried_bytes_ += outbox_bytes_ - before;
      // A new job's first change is published right after this, so nothing need be read.
      if (accepted && follow)
        Follow(accepted->id, start, accepted->novelty != engine::Accepted::Novelty::kNew);
    }
    lock.unlock();
    wake_();
  }

  // The rest are called with the mutex held.

  [[nodiscard]] bool IsOutboxFull() const { return outbox_bytes_ >= kFullMessageBytes; }

  void Answer(std::uint64_t tag, const Result<engine::Accepted>& response) {
    // Ending the stream makes the client repeat, in order, all that it has no answer to.
    if (!response && response.error().code == Code::kUnavailable) {
      fault_ = response.error();
      return;
    }
    v1::SessionResponse::Answer& answer = *outbox_.add_answers();
    answer.set_tag(tag);
    if (response) {
      *answer.mutable_accepted() = Acknowledge(*response);
    } else {
      ToWire(response.error(), *answer.mutable_refused());
    }
    outbox_bytes_ += kResultOverhead + answer.ByteSizeLong();
  }

  void Follow(JobId job, Place place, bool is_behind) {
    if (closed_) return;
    if (followed_.insert_or_assign(job, place).second)
      backend_.watchers.Add(job, shared_from_this());
    if (is_behind) behind_.insert(job);
  }

  void Unfollow(JobId job) {
    followed_.erase(job);
    behind_.erase(job);
    backend_.watchers.Remove(job, this);
  }

  void CatchUp(JobId job) {
    Place& place = followed_.at(job);
    v1::SessionResponse::Progress progress;
    const auto read = [&]() -> Result<core::JobRecord> {
      MUSTER_ASSIGN(store::JobRow row, FindJob(backend_.store, job));
      // Any job that the caller did not just submit begins behind, and so passes here.
      MUSTER_TRY(JobRights(backend_.store, caller_).Require(row));
      if (place.cursor > row.record.events) {
        return Fail(Code::kInvalid, "job {} has not reached cursor {}; follow it from 0",
                    Number(job), place.cursor);
      }
      place.first_task = row.info.first_task;
      const std::uint64_t from = place.cursor;
      MUSTER_TRY(backend_.store.VisitEvents(
          job, from, [&](std::uint64_t ordinal, const core::TaskEvent& event) {
            if (ordinal != place.cursor || ordinal >= row.record.events) return false;
            Add(event, place, progress);
            return !IsOutboxFull();
          }));
      if (place.cursor == from && from < row.record.events) {
        return Fail(Code::kNotFound, "the results of job {} are no longer kept", Number(job));
      }
      return std::move(row.record);
    };
    if (const Result<core::JobRecord> record = read()) {
      Send(*record, std::move(progress));
    } else {
      progress.set_job(Number(job));
      ToWire(record.error(), *progress.mutable_refused());
      Queue(std::move(progress));
      Unfollow(job);
    }
  }

  void Add(const core::TaskEvent& event, Place& place, v1::SessionResponse::Progress& progress) {
    ++place.cursor;
    if (!core::IsFinal(event.state)) return;
    v1::TaskResult& result = *progress.add_results();
    result.set_task(std::uint64_t{place.first_task} + event.first);
    result.set_more_tasks(event.count - 1);
    result.set_state(ToWire(event.state));
    ToWire(event.outcome, *result.mutable_outcome());
    outbox_bytes_ += kResultOverhead + event.outcome.result.size() + event.outcome.message.size();
  }

  void Send(const core::JobRecord& record, v1::SessionResponse::Progress progress) {
    const std::uint64_t cursor = followed_.at(record.id).cursor;
    const bool finished = cursor == record.events && record.phase == core::Phase::kDone;
    if (cursor < record.events) behind_.insert(record.id);
    if (finished) Unfollow(record.id);
    if (!finished && progress.results().empty()) return;
    progress.set_job(Number(record.id));
    progress.set_cursor(cursor);
    progress.set_finished(finished);
    Queue(std::move(progress));
  }

  void Queue(v1::SessionResponse::Progress progress) {
    *outbox_.add_progress() = std::move(progress);
    outbox_bytes_ += kResultOverhead;
  }

  Backend& backend_;
  const Caller caller_;
  const Wake wake_;

  std::mutex mutex_;
  absl::btree_map<JobId, Place> followed_;
  std::set<JobId> behind_;  // Followed jobs whose next events must come from the store.
  v1::SessionResponse outbox_;
  std::size_t outbox_bytes_ = 0;
  std::size_t unhurried_bytes_ = 0;  // Of those.
  std::size_t unanswered_bytes_ = 0;
  std::optional<Error> fault_;
  bool input_ended_ = false;
  bool closed_ = false;
};

}  // namespace

std::shared_ptr<SessionConversation> OpenSession(Backend& backend, Caller caller,
                                                 SessionConversation::Wake wake) {
  return std::make_shared<Session>(backend, std::move(caller), std::move(wake));
}

}  // namespace muster::server
