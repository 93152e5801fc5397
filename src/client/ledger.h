#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/inlined_vector.h>

#include "base/result.h"
#include "muster/session.h"

namespace muster::client {

// A session's memory: what it has asked for and what has come back. It does no I/O.
class Ledger {
 public:
  // Of an answer, for one who will wait only for the results.
  enum class Haste : bool { kHurried, kUnhurried };

  // Both return a new ticket, for which RequestFor gives the message to send.
  Ticket Submit(v1::SubmitRequest job, Haste haste = Haste::kHurried);
  // For a job that was accepted by another call.
  Ticket Follow(const v1::SubmitResponse& accepted, std::uint64_t first_task);

  // What the server must be told, on a new stream too, for the ticket to finish: the bytes of a
  // SessionRequest.
  const std::string& RequestFor(Ticket ticket);
  // In the order of submission.
  [[nodiscard]] std::vector<Ticket> Unfinished() const;

  // Fails with kUnavailable if the server has asked for something to be repeated.
  Result<> Apply(v1::SessionResponse response);

  [[nodiscard]] bool Has(Ticket ticket) const { return entries_.contains(ticket); }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] bool IsAnswered(Ticket ticket) const;
  [[nodiscard]] Result<v1::SubmitResponse> AnswerTo(Ticket ticket) const;
  [[nodiscard]] const absl::btree_set<Ticket>& finished() const { return finished_; }
  // Forgets a finished ticket.
  Result<JobResults> Take(Ticket ticket);

 private:
  struct Entry {
    std::string request;
    std::uint64_t first_task = 1;
    std::optional<v1::SubmitResponse> accepted;
    std::optional<Error> refusal;
    std::vector<v1::TaskResult> tasks;
  };

  // Tickets share a job when they share a key.
  struct Following {
    absl::InlinedVector<Ticket, 1> tickets;
    std::uint64_t first_task = 1;
    std::uint64_t cursor = 0;
    std::vector<v1::TaskResult> tasks;

    void Record(v1::TaskResult& result);
  };

  Entry& AddEntry(Ticket ticket);
  void Accept(Ticket ticket, Entry& entry, v1::SubmitResponse&& accepted);
  Result<> OnAnswer(v1::SessionResponse::Answer& answer);
  Result<> OnProgress(v1::SessionResponse::Progress& progress);

  Ticket next_ticket_{1};
  absl::btree_map<Ticket, std::unique_ptr<Entry>> entries_;
  absl::btree_map<std::uint64_t, std::unique_ptr<Following>> jobs_;
  absl::btree_set<Ticket> finished_;
  v1::SessionRequest envelope_;  // Lent to each submission in turn.
};

}  // namespace muster::client
