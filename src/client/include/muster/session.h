#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "muster/client.h"

namespace muster {

// Names one submission within its session.
enum class Ticket : std::uint64_t {};

struct JobResults {
  std::uint64_t job = 0;
  // One for each task, in the order of the inputs.
  std::vector<v1::TaskResult> tasks;
};

// What a handler returned, or an error that says why the task did not succeed.
Result<std::string> ValueOf(v1::TaskResult task);

// The fast path: any number of jobs in flight on one stream. It has no thread of its own, so that
// a result wakes only the thread that wants it, and it serves one thread at a time. If the server
// restarts, each submission still makes one job and each result still arrives.
class Session {
 public:
  explicit Session(const Client& client);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  // Jobs that were accepted go on.
  ~Session();

  // Send one job without waiting for the answer: a refusal comes from Accepted or Await. Only a
  // job too big for one message, which is streamed instead, waits.
  Result<Ticket> Submit(std::string handler, std::vector<std::string> payloads);
  Result<Ticket> Submit(v1::SubmitRequest job);
  // The same for many jobs, which is several times faster than one by one. If it fails, none has
  // been sent.
  Result<std::vector<Ticket>> SubmitAll(std::vector<v1::SubmitRequest> jobs);

  // Waits until the job is durable.
  Result<v1::SubmitResponse> Accepted(Ticket ticket);
  // Waits until every task of the job has ended. The results, or the refusal, spend the ticket.
  // After kUnavailable or kCancelled it is still good.
  Result<JobResults> Await(Ticket ticket);
  // Waits for a ticket for which Await will return at once.
  Result<Ticket> AwaitAny();
  // Tickets not yet spent.
  [[nodiscard]] std::size_t pending() const;

  // Submits one payload and returns its result.
  Result<std::string> Call(std::string handler, std::string payload);

 private:
  class Stream;
  std::unique_ptr<Stream> stream_;
};

}  // namespace muster
