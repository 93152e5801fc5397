#include "muster/session.h"

#include <span>
#include <utility>

#include "base/limits.h"
#include "client/ledger.h"
#include "client/link.h"
#include "client/outcome.h"
#include "client/submission.h"

namespace muster {

using Haste = client::Ledger::Haste;

// Keeps a ledger and a server in step, over as many calls as that takes.
class Session::Stream {
 public:
  explicit Stream(Client client)
      : client_(std::move(client)), retrier_(*client_.link_, "/muster.v1.Jobs/Session") {}

  client::Ledger& ledger() { return ledger_; }

  Result<Ticket> Submit(v1::SubmitRequest job, Haste haste) {
    MUSTER_TRY(client::PrepareSubmission(job));
    // Connecting comes first, so that a submission that fails here has left no trace.
    MUSTER_TRY(Connect());
    MUSTER_ASSIGN(const Ticket ticket, Enter(std::move(job), haste));
    Send({&ticket, 1});
    return ticket;
  }

  Result<std::vector<Ticket>> SubmitAll(std::vector<v1::SubmitRequest> jobs) {
    for (v1::SubmitRequest& job : jobs) {
      MUSTER_TRY(client::PrepareSubmission(job));
      if (!client::FitsOneMessage(job))
        return Fail(Code::kInvalid, "a job is too big for one message; give that one to Submit");
    }
    MUSTER_TRY(Connect());
    std::vector<Ticket> tickets;
    tickets.reserve(jobs.size());
    for (std::size_t sent = 0; v1::SubmitRequest & job : jobs) {
      tickets.push_back(ledger_.Submit(std::move(job)));
      if (tickets.size() == std::min(sent + kEntriesPerMessage, jobs.size()))
        Send(std::span(tickets).subspan(std::exchange(sent, tickets.size())));
    }
    return tickets;
  }

  // Receives until `done()` holds.
  template <typename Predicate>
  Result<> Until(const Predicate& done) {
    while (!done()) {
      MUSTER_TRY(call_ ? Receive() : Connect());
    }
    return {};
  }

 private:
  static constexpr auto kMore = client::Call::More::kYes;
  // Few enough that the server works on one message while the next is on its way.
  static constexpr std::size_t kEntriesPerMessage = 250;

  Result<Ticket> Enter(v1::SubmitRequest job, Haste haste) {
    if (client::FitsOneMessage(job)) return ledger_.Submit(std::move(job), haste);
    const std::uint64_t first_task = job.has_first_task() ? job.first_task() : 1;
    MUSTER_ASSIGN(const v1::SubmitResponse accepted, client_.Submit(std::move(job)));
    return ledger_.Follow(accepted, first_task);
  }

  // Ends with a call that takes writes, knows of every unfinished ticket and has nothing unread.
  Result<> Connect() {
    while (!call_ || !writable_ || call_->HasMessage()) {
      MUSTER_TRY(call_ ? Receive() : Open());
    }
    return {};
  }

  Result<> Open() {
    MUSTER_ASSIGN(call_, retrier_.Start(v1::SessionRequest(), kMore));
    writable_ = true;
    Send(ledger_.Unfinished());
    return {};
  }

  // If the call has broken, the next to connect finds out why and sends these again.
  void Send(std::span<const Ticket> tickets) {
    // Messages that are put end to end are one message, with their lists joined.
    std::vector<std::string> messages(1);
    for (std::size_t entries = 0; const Ticket ticket : tickets) {
      const std::string& request = ledger_.RequestFor(ticket);
      if (entries++ == kEntriesPerMessage ||
          (!messages.back().empty() &&
           messages.back().size() + request.size() > kFullMessageBytes)) {
        messages.emplace_back();
        entries = 1;
      }
      messages.back() += request;
    }
    for (const std::string& message : messages)
      writable_ = writable_ && (message.empty() || call_->Write(message, kMore));
  }

  // Takes one message, or else gives up the call.
  Result<> Receive() {
    v1::SessionResponse response;
    Result<> applied = call_->Read(response) ? ledger_.Apply(std::move(response))
                                             : std::unexpected(call_->FinishEarly());
    if (applied) {
      retrier_.Reset();
      return {};
    }
    call_.reset();
    return retrier_.WaitOut(std::move(applied).error());
  }

  Client client_;
  client::Retrier retrier_;
  client::Ledger ledger_;
  std::unique_ptr<client::Call> call_;
  bool writable_ = false;
};

namespace {

Result<> CheckTicket(const client::Ledger& ledger, Ticket ticket) {
  if (ledger.Has(ticket)) return {};
  return Fail(Code::kNotFound, "the ticket is spent, or is another session's");
}

v1::SubmitRequest CallsOf(std::string handler, std::span<std::string> payloads) {
  v1::SubmitRequest job;
  job.mutable_spec()->set_handler(std::move(handler));
  for (std::string& payload : payloads) job.add_inputs(std::move(payload));
  return job;
}

}  // namespace

Result<std::string> ValueOf(v1::TaskResult task) {
  if (task.state() == v1::TASK_STATE_SUCCEEDED) {
    return std::move(*task.mutable_outcome()->mutable_result());
  }
  return Fail(task.state() == v1::TASK_STATE_CANCELLED ? Code::kCancelled : Code::kConflict,
              DescribeEnd(task.state(), task.outcome()));
}

Session::Session(const Client& client) : stream_(std::make_unique<Stream>(client)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Result<Ticket> Session::Submit(std::string handler, std::vector<std::string> payloads) {
  if (payloads.empty()) return Fail(Code::kInvalid, "there are no payloads");
  return Submit(CallsOf(std::move(handler), payloads));
}

Result<Ticket> Session::Submit(v1::SubmitRequest job) {
  return stream_->Submit(std::move(job), Haste::kHurried);
}

Result<std::vector<Ticket>> Session::SubmitAll(std::vector<v1::SubmitRequest> jobs) {
  return stream_->SubmitAll(std::move(jobs));
}

Result<v1::SubmitResponse> Session::Accepted(Ticket ticket) {
  const client::Ledger& ledger = stream_->ledger();
  MUSTER_TRY(CheckTicket(ledger, ticket));
  MUSTER_TRY(stream_->Until([&] { return ledger.IsAnswered(ticket); }));
  return ledger.AnswerTo(ticket);
}

Result<JobResults> Session::Await(Ticket ticket) {
  client::Ledger& ledger = stream_->ledger();
  MUSTER_TRY(CheckTicket(ledger, ticket));
  MUSTER_TRY(stream_->Until([&] { return ledger.finished().contains(ticket); }));
  return ledger.Take(ticket);
}

Result<Ticket> Session::AwaitAny() {
  const client::Ledger& ledger = stream_->ledger();
  if (pending() == 0) return Fail(Code::kNotFound, "nothing is pending");
  MUSTER_TRY(stream_->Until([&] { return !ledger.finished().empty(); }));
  return *ledger.finished().begin();
}

std::size_t Session::pending() const { return stream_->ledger().size(); }

Result<std::string> Session::Call(std::string handler, std::string payload) {
  MUSTER_ASSIGN(const Ticket ticket,
                stream_->Submit(CallsOf(std::move(handler), {&payload, 1}), Haste::kUnhurried));
  MUSTER_ASSIGN(JobResults results, Await(ticket));
  if (results.tasks.empty()) return Fail(Code::kInternal, "the server made a job of no tasks");
  return ValueOf(std::move(results.tasks.front()));
}

}  // namespace muster
