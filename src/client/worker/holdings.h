#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "client/worker/prefetch_depth.h"
#include "client/worker/task.h"

namespace muster::client {

// A worker's side of the protocol, as a state machine with no clock, thread or I/O: what it holds,
// what may start, and what to tell the server when. docs/worker-protocol.md has the rules.
//
//   granted -> fetching -> fetched -> running -> reporting -> finished -> acknowledged
class Holdings {
 public:
  struct Settings {
    std::optional<std::uint32_t> fixed_prefetch;
    bool needs_fetch = false;
    // Nothing starts while this many tasks are reporting, so a slow stage holds back the rest.
    std::size_t most_reporting = 1;
  };

  // `hello` has the worker's identity and offer.
  Holdings(v1::Hello hello, const Settings& settings);

  void OnConnected();
  void OnDisconnected();
  // It sets the stop tokens of the tasks that the message ends.
  void Receive(v1::ServerMessage& message);
  [[nodiscard]] MonoTime NextMessageAt(MonoTime now) const;
  std::shared_ptr<const v1::WorkerMessage> TakeMessage(MonoTime now);

  [[nodiscard]] bool CanFetch() const { return !to_fetch_.empty(); }
  TaskPtr BeginFetch();
  void OnFetched(AttemptId id);
  [[nodiscard]] bool CanStart(MonoTime now) const;
  TaskPtr Start(MonoTime now);
  // Its processes are gone, so its resources are free, though its output may still be on its way.
  void OnExited(AttemptId id, MonoTime now);
  void OnFinished(v1::Report report, MonoTime now);

  void Leave();
  void StopAll();
  void AbandonAll();

  [[nodiscard]] bool connected() const { return connected_; }
  [[nodiscard]] bool leaving() const { return leaving_; }
  [[nodiscard]] bool is_running_any() const { return free_ != capacity_; }
  [[nodiscard]] bool is_reporting_any() const { return reporting_ > 0; }
  [[nodiscard]] MonoTime lease_ends_at() const { return lease_ends_at_; }
  // When a stream that has not answered counts as dead, while there is still lease left to replace
  // it.
  [[nodiscard]] MonoTime StreamOverdueAt() const;
  // Nothing is held, and nothing that happened is unknown to the server.
  [[nodiscard]] bool empty() const;
  // 0 until a server has answered.
  [[nodiscard]] Duration lease() const { return lease_; }

 private:
  enum class Stage : std::uint8_t { kFetching, kFetched, kRunning, kReporting };
  struct Held {
    TaskPtr task;
    Stage stage = Stage::kFetching;
    MonoTime started_at;
  };
  struct Sent {
    std::shared_ptr<const v1::WorkerMessage> message;
    MonoTime at;
  };

  void Accept(v1::Assignment& assignment);
  // Returns false if it has started.
  bool DropIfWaiting(AttemptId id);
  void Abandon(AttemptId id);
  void WriteHello(v1::WorkerMessage& message);
  [[nodiscard]] const Held* NextInLine() const;
  [[nodiscard]] std::uint32_t Depth(MonoTime now) const;

  v1::Hello hello_;
  const Settings settings_;
  const Resources capacity_;
  Resources free_;

  absl::btree_map<AttemptId, Held> held_;
  // Those that have not started, in order of grant. The first set starts first.
  absl::btree_set<AttemptId> with_room_;
  absl::btree_set<AttemptId> prefetched_;
  absl::btree_set<AttemptId> to_fetch_;
  std::size_t reporting_ = 0;
  PrefetchDepth depth_;
  bool leaving_ = false;

  // News for the server.
  absl::btree_set<AttemptId> started_;
  std::deque<v1::Report> finished_;
  std::vector<AttemptId> given_back_;
  MonoTime news_since_ = MonoTime::max();

  bool connected_ = false;
  bool owes_hello_ = false;
  std::uint64_t sequence_ = 0;
  std::deque<Sent> unacknowledged_;
  MonoTime last_sent_at_;
  std::uint32_t last_sent_depth_ = 0;
  bool last_sent_leaving_ = false;
  Duration lease_{0};
  MonoTime lease_ends_at_;
};

}  // namespace muster::client
