#pragma once

#include "store/store.h"

namespace muster::store {

inline const std::string kDigest(64, 'a');

// A job whose tasks have all succeeded, in reverse order.
inline Writes FinishedJob(std::uint64_t number, std::uint32_t tasks, std::size_t input_bytes = 1) {
  const JobId id{number};
  Writes writes{.changes = {.counters = {.next_job = JobId{number + 1}},
                            .jobs = {{.record = {.id = id,
                                                 .phase = core::Phase::kDone,
                                                 .tasks = tasks,
                                                 .events = tasks}}},
                            .groups = {{.job = id, .count = tasks}}},
                .blob_uses = {{.output = {.job = id}, .digest = kDigest}}};
  writes.new_jobs[id] = {.info = {.name = "it's \"named\"; --", .user = "u"},
                         .specs = {{0, {.has_inputs = true}}}};
  writes.inputs.push_back(
      std::make_shared<const InputChunk>(id, 0, std::vector(tasks, std::string(input_bytes, 'i'))));
  for (TaskIndex task = tasks; task-- > 0;) {
    writes.changes.jobs[0].events.push_back({.first = task, .state = core::TaskState::kSucceeded});
  }
  return writes;
}

inline Writes UnfinishedJob(std::uint64_t number, core::Phase phase, const std::string& leaf) {
  const JobId id{number};
  Writes writes{
      .changes = {
          .counters = {.next_job = JobId{number + 1}},
          .jobs = {{.record = {.id = id, .queue = leaf, .leaf = leaf, .phase = phase, .tasks = 1}}},
          .groups = {{.job = id, .count = 1}}}};
  writes.new_jobs[id] = {.info = {.user = "u"}, .specs = {{0, {}}}};
  return writes;
}

// A job of one task that ran for a second, and ended then.
inline Writes Consuming(std::uint64_t number, const std::string& queue, const std::string& user,
                        WallTime at) {
  using std::chrono::seconds;
  Writes writes = FinishedJob(number, 1);
  core::JobChange& change = writes.changes.jobs[0];
  change.record.queue = queue;
  change.record.owner.user = user;
  change.events[0].at = at;
  change.consumed = {.attempts = 1,
                     .task = seconds(1),
                     .cpu = seconds(2),
                     .memory_gib = seconds(3),
                     .gpu = seconds(4)};
  return writes;
}

// A finished sweep from task 5 on, whose lines are stored in these chunks.
inline Writes RoutedJob(std::uint64_t number, const std::string& key,
                        const std::vector<std::vector<std::string>>& chunks) {
  std::vector<std::shared_ptr<const InputChunk>> inputs;
  TaskIndex tasks = 0;
  for (const std::vector<std::string>& lines : chunks) {
    inputs.push_back(std::make_shared<const InputChunk>(JobId{number}, tasks, lines));
    tasks += static_cast<TaskIndex>(lines.size());
  }
  Writes writes = FinishedJob(number, tasks);
  writes.inputs = std::move(inputs);
  writes.changes.jobs[0].record.routing = {
      .key = key, .is_sweep = true, .has_lines = true, .first_task = 5};
  return writes;
}

inline core::TreeChange TreeWith(const std::string& leaf, std::uint64_t revision) {
  return {.config = {.queues = {{.path = "root", .is_parent = true}, {.path = leaf}}},
          .revision = revision};
}

}  // namespace muster::store
