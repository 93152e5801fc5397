#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <absl/container/inlined_vector.h>

#include "base/histogram.h"
#include "base/result.h"
#include "core/fleets/records.h"
#include "core/records.h"
#include "core/rollouts/records.h"

namespace muster::core {

struct Grant {
  AttemptId attempt{};
  TaskIndex task = 0;
  std::uint32_t start = 1;  // Which start of the task this would be.
  CardSet cards = 0;
};

// How the members of a gang find each other. A member's rank is its TaskIndex.
struct Rendezvous {
  std::vector<std::string> peers;  // The address of each member's worker, by rank.
  std::uint16_t port = 0;          // For rank 0 to listen on.
};

// Grants from one group.
struct Assignment {
  JobId job{};
  TaskIndex group = 0;  // The group's first task.
  std::shared_ptr<const Policy> policy;
  bool prefetched = false;
  absl::InlinedVector<Grant, 1> grants;
  std::shared_ptr<const Rendezvous> gang;
};

// What to tell one worker. work.proto explains each field.
struct Orders {
  SessionId session{};
  std::uint64_t acknowledged = 0;
  std::optional<Duration> lease;
  std::vector<Assignment> assignments;
  std::vector<AttemptId> recall;
  std::vector<AttemptId> stop;
  std::vector<AttemptId> abandon;
  std::optional<Result<>> close;  // End the stream afterwards, with this status.
};

// What attempts reserved, times how long they ran.
struct Consumption {
  std::int64_t attempts = 0;
  Duration task{0};
  Duration cpu{0};
  Duration memory_gib{0};
  Duration gpu{0};
};

struct JobChange {
  JobRecord record;
  std::vector<TaskEvent> events;  // The last of the `record.events` that it now has.
  Consumption consumed;           // By the attempts that those events end.

  [[nodiscard]] std::uint64_t first_event() const { return record.events - events.size(); }
};

// All that a core did since it was last asked. Store the records in one transaction, and let
// nothing out, neither these orders nor any answer that the core gave, until that is durable.
struct Changes {
  Counters counters;
  std::vector<JobChange> jobs;
  std::vector<GroupRecord> groups;
  std::vector<QueueRecord> queues;
  std::optional<TreeRecord> tree;
  std::vector<WorkerRecord> workers;
  std::vector<std::string> forgotten_workers;  // Delete these before writing `workers`.
  std::optional<std::vector<Cordon>> cordons;  // All of them.
  std::vector<DeploymentRecord> deployments;
  std::vector<VersionRecord> versions;
  // Delete these before writing the two above. A deployment goes only with all of its versions.
  std::vector<std::string> forgotten_deployments;
  std::vector<Target> forgotten_versions;
  std::vector<FleetRecord> fleets;
  std::vector<MemberRecord> members;
  std::vector<std::string> forgotten_fleets;  // None is in the two above.
  std::vector<std::string> forgotten_members;

  std::vector<Orders> orders;
  Histogram waits;  // Of the tasks that began a run: for how long they had been free to.

  [[nodiscard]] bool HasFleetRecords() const {
    return !fleets.empty() || !members.empty() || !forgotten_fleets.empty() ||
           !forgotten_members.empty();
  }
  [[nodiscard]] bool HasRecords() const {
    return !jobs.empty() || !groups.empty() || !queues.empty() || tree || !workers.empty() ||
           !forgotten_workers.empty() || cordons || !deployments.empty() || !versions.empty() ||
           !forgotten_deployments.empty() || !forgotten_versions.empty() || HasFleetRecords();
  }
};

}  // namespace muster::core
