#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "engine/engine.h"
#include "server/monitor/feed.h"
#include "server/monitor/history.h"

namespace muster::server {

// Since the server started.
struct Counts {
  Flow flow;
  Histogram runs;
  std::map<std::pair<core::TaskState, core::Reason>, std::int64_t> attempts;  // That have ended.
  std::map<std::pair<store::Subject, std::string>, std::int64_t> events;      // By action.
  std::int64_t submitted_tasks = 0;
};

// "job", "worker" and so on.
const char* NameOf(store::Subject subject);

// Shows a partition's commits to people: in the log, the metrics, the history and the feed. Its
// thread sleeps while nothing is committed.
class Pulse {
 public:
  Pulse(std::string partition, store::Store& store, engine::Engine& engine)
      : partition_(std::move(partition)), engine_(engine), feed_(store, [this] { Wake(); }) {}

  // Both while the engine runs.
  void Start();
  void Stop();

  // From the thread that commits.
  void Note(const store::Writes& writes);
  void Wake();

  Feed& feed() { return feed_; }
  [[nodiscard]] Counts counts();
  [[nodiscard]] v1::History ReadHistory(Duration period);

 private:
  void Run(const std::stop_token& stop);
  void LogEntry(const store::JournalEntry& entry) const;

  const std::string partition_;
  engine::Engine& engine_;
  Feed feed_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool has_news_ = false;
  Counts counts_;
  History history_;
  std::jthread thread_;
};

}  // namespace muster::server
