#include "client/ledger.h"

#include <utility>

#include "base/ids.h"

namespace muster::client {
namespace {

// A refusal that is final, or a failure if the request is to be repeated.
Result<Error> FinalRefusal(const v1::SessionResponse::Refusal& refusal) {
  Error error{.code = static_cast<Code>(refusal.code()),
              .message = refusal.message(),
              .retry_after = std::chrono::milliseconds(refusal.retry_after_ms())};
  if (error.code == Code::kUnavailable) return std::unexpected(std::move(error));
  return error;
}

}  // namespace

Ledger::Entry& Ledger::AddEntry(Ticket ticket) {
  return *entries_.emplace_hint(entries_.end(), ticket, std::make_unique<Entry>())->second;
}

Ticket Ledger::Submit(v1::SubmitRequest job, Haste haste) {
  const Ticket ticket = TakeNext(next_ticket_);
  Entry& entry = AddEntry(ticket);
  if (job.has_first_task()) entry.first_task = job.first_task();
  if (envelope_.submissions().empty()) envelope_.add_submissions()->set_follow(true);
  v1::SessionRequest::Submission& submission = *envelope_.mutable_submissions(0);
  submission.set_tag(Number(ticket));
  submission.set_unhurried(haste == Haste::kUnhurried);
  submission.mutable_job()->Swap(&job);
  entry.request = envelope_.SerializeAsString();
  submission.mutable_job()->Swap(&job);
  return ticket;
}

Ticket Ledger::Follow(const v1::SubmitResponse& accepted, std::uint64_t first_task) {
  const Ticket ticket = TakeNext(next_ticket_);
  Entry& entry = AddEntry(ticket);
  entry.first_task = first_task;
  Accept(ticket, entry, v1::SubmitResponse(accepted));
  return ticket;
}

const std::string& Ledger::RequestFor(Ticket ticket) {
  Entry& entry = *entries_.at(ticket);
  if (entry.accepted) {
    v1::SessionRequest request;
    v1::SessionRequest::Follow& follow = *request.add_follows();
    follow.set_job(entry.accepted->job());
    follow.set_cursor(jobs_.at(follow.job())->cursor);
    entry.request = request.SerializeAsString();
  }
  return entry.request;
}

std::vector<Ticket> Ledger::Unfinished() const {
  std::vector<Ticket> tickets;
  for (const auto& [ticket, entry] : entries_) {
    if (!finished_.contains(ticket)) tickets.push_back(ticket);
  }
  return tickets;
}

Result<> Ledger::Apply(v1::SessionResponse response) {
  for (auto& answer : *response.mutable_answers()) MUSTER_TRY(OnAnswer(answer));
  for (auto& progress : *response.mutable_progress()) MUSTER_TRY(OnProgress(progress));
  return {};
}

bool Ledger::IsAnswered(Ticket ticket) const {
  const Entry& entry = *entries_.at(ticket);
  return entry.accepted || entry.refusal;
}

Result<v1::SubmitResponse> Ledger::AnswerTo(Ticket ticket) const {
  const Entry& entry = *entries_.at(ticket);
  if (entry.accepted) return *entry.accepted;
  MUSTER_CHECK(entry.refusal.has_value());
  return std::unexpected(*entry.refusal);
}

Result<JobResults> Ledger::Take(Ticket ticket) {
  MUSTER_CHECK(finished_.erase(ticket) == 1);
  const auto taken = entries_.extract(ticket);
  Entry& entry = *taken.mapped();
  if (entry.refusal) return std::unexpected(*std::move(entry.refusal));
  MUSTER_CHECK(entry.accepted.has_value());
  return JobResults{.job = entry.accepted->job(), .tasks = std::move(entry.tasks)};
}

void Ledger::Accept(Ticket ticket, Entry& entry, v1::SubmitResponse&& accepted) {
  std::unique_ptr<Following>& job = jobs_.try_emplace(jobs_.end(), accepted.job())->second;
  if (!job) {
    job = std::make_unique<Following>();
    job->first_task = entry.first_task;
    job->tasks.resize(accepted.tasks());
  }
  job->tickets.push_back(ticket);
  entry.accepted = std::move(accepted);
  std::string().swap(entry.request);  // Frees the payloads.
}

Result<> Ledger::OnAnswer(v1::SessionResponse::Answer& answer) {
  const Ticket ticket{answer.tag()};
  if (!Has(ticket) || IsAnswered(ticket)) return {};
  Entry& entry = *entries_.at(ticket);
  if (answer.has_accepted()) {
    Accept(ticket, entry, std::move(*answer.mutable_accepted()));
    return {};
  }
  MUSTER_ASSIGN(entry.refusal, FinalRefusal(answer.refused()));
  finished_.insert(ticket);
  return {};
}

Result<> Ledger::OnProgress(v1::SessionResponse::Progress& progress) {
  const auto found = jobs_.find(progress.job());
  if (found == jobs_.end()) return {};
  Following& job = *found->second;
  std::optional<Error> refusal;
  if (progress.has_refused()) {
    MUSTER_ASSIGN(refusal, FinalRefusal(progress.refused()));
  }
  for (v1::TaskResult& result : *progress.mutable_results()) job.Record(result);
  job.cursor = progress.cursor();
  if (!progress.finished() && !refusal) return {};

  for (const Ticket ticket : job.tickets) {
    Entry& entry = *entries_.at(ticket);
    entry.refusal = refusal;
    entry.tasks = ticket == job.tickets.back() ? std::exchange(job.tasks, {}) : job.tasks;
    finished_.insert(ticket);
  }
  jobs_.erase(found);
  return {};
}

void Ledger::Following::Record(v1::TaskResult& result) {
  const std::uint64_t index = result.task() - first_task;
  const std::uint32_t more = result.more_tasks();
  if (index >= tasks.size() || more >= tasks.size() - index) return;
  result.clear_more_tasks();
  for (std::uint32_t offset = 1; offset <= more; ++offset) {
    tasks[index + offset] = result;
    tasks[index + offset].set_task(result.task() + offset);
  }
  tasks[index] = std::move(result);
}

}  // namespace muster::client
