#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include "client/worker/contact.h"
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
    std::function<bool(const v1::TaskSpec&)> needs_fetch;  // Empty if no task does.
    std::size_t most_fetching = 1;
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

  [[nodiscard]] bool CanFetch() const;
  TaskPtr BeginFetch();
  // Its fetch only waits for something else, so it gives up its place, for good.
  void OnFetchWaits(const Task& task) { std::erase(fetching_, &task); }
  // Once for each BeginFetch, even if the task has gone since. With a failure, it never starts.
  void OnFetched(const Task& task, std::optional<v1::Outcome> failure, MonoTime now);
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
  // It holds one task, and tasks have lately been quick.
  [[nodiscard]] bool IsAboutToReport(MonoTime now) const {
    return held_.size() == 1 && depth_.At(now) > 1;
  }
  [[nodiscard]] bool is_reporting_any() const { return reporting_ > 0; }
  [[nodiscard]] MonoTime lease_ends_at() const { return lease_ends_at_; }
  [[nodiscard]] const Contact& contact() const { return contact_; }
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
  // Tasks that have not started, in order of grant.
  struct Line {
    absl::btree_set<AttemptId> all;
    absl::btree_set<AttemptId> to_fetch;
    absl::btree_set<AttemptId> fetched;
  };
  struct Sent {
    std::shared_ptr<const v1::WorkerMessage> message;
    MonoTime at;
  };

  void Accept(v1::Assignment& assignment, const std::shared_ptr<const TaskKind>& kind);
  // Returns false if it has started.
  bool DropIfWaiting(AttemptId id);
  bool LeaveLine(const Task& task);
  TaskPtr Release(AttemptId id);
  void Abandon(AttemptId id);
  void WriteHello(v1::WorkerMessage& message);
  [[nodiscard]] const Held* NextInLine() const;
  [[nodiscard]] std::uint32_t LeastDepth() const {
    return std::min(ahead_ + uploading_, kMaxPrefetch);
  }
  [[nodiscard]] std::uint32_t Depth(MonoTime now) const;

  v1::Hello hello_;
  const Settings settings_;
  const Resources capacity_;
  Resources free_;

  absl::btree_map<AttemptId, Held> held_;
  Line with_room_;  // These go first.
  Line prefetched_;
  Resources promised_;  // To those with room.
  // Tasks with no inputs need only a directory, and take no place among those that are fetching.
  absl::btree_set<AttemptId> to_prepare_;
  std::vector<const Task*> fetching_;
  std::size_t reporting_ = 0;
  PrefetchDepth depth_;
  // While it holds tasks with inputs it wants a few more, however slow, to fetch as those run.
  std::size_t with_inputs_ = 0;
  std::uint32_t ahead_ = 0;
  // The server counts the slot of a task whose files are going up as taken, so it wants one for
  // each.
  std::uint32_t uploading_ = 0;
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
  Contact contact_;
};

}  // namespace muster::client
