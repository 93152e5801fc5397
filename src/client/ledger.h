#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "base/result.h"
#include "muster/session.h"

namespace muster::client {

// A session's memory: what it has asked for and what has come back. It does no I/O.
class Ledger {
 public:
  // Both return a new ticket, for which RequestFor gives the message to send.
  Ticket Submit(v1::SubmitRequest job);
  // For a job that was accepted by another call.
  Ticket Follow(const v1::SubmitResponse& accepted, std::uint64_t first_task);

  // What the server must be told, on a new stream too, for the ticket to finish.
  const v1::SessionRequest& RequestFor(Ticket ticket);
  // In the order of submission.
  [[nodiscard]] std::vector<Ticket> Unfinished() const;

  // Fails with kUnavailable if the server has asked for something to be repeated.
  Result<> Apply(v1::SessionResponse response);

  [[nodiscard]] bool Has(Ticket ticket) const { return entries_.contains(ticket); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool IsAnswered(Ticket ticket) const;
  [[nodiscard]] Result<v1::SubmitResponse> AnswerTo(Ticket ticket) const;
  [[nodiscard]] const std::set<Ticket>& finished() const { return finished_; }
  // Forgets a finished ticket.
  Result<JobResults> Take(Ticket ticket);

 private:
  struct Entry {
    v1::SessionRequest request;
    std::uint64_t first_task = 1;
    std::optional<v1::SubmitResponse> accepted;
    std::optional<Error> refusal;
    std::vector<v1::TaskResult> tasks;
  };

  // Tickets share a job when they share a key.
  struct Following {
    std::vector<Ticket> tickets;
    std::uint64_t first_task = 1;
    std::uint64_t cursor = 0;
    std::vector<v1::TaskResult> tasks;

    void Record(v1::TaskResult result);
  };

  void Accept(Ticket ticket, v1::SubmitResponse accepted);
  Result<> OnAnswer(v1::SessionResponse::Answer& answer);
  Result<> OnProgress(v1::SessionResponse::Progress& progress);

  Ticket next_ticket_{1};
  std::map<Ticket, Entry> entries_;
  std::map<std::uint64_t, Following> jobs_;
  std::set<Ticket> finished_;
};

}  // namespace muster::client
