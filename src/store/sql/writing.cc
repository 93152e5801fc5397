#include "store/sql/writing.h"

#include <span>

#include "base/limits.h"
#include "store/codec.h"
#include "store/sql/journal.h"
#include "store/sql/layout.h"
#include "store/sql/usage.h"

namespace muster::store::sql {
namespace {

// A reader decodes a whole row to find one event, so large results get rows of their own.
constexpr std::size_t kFullEventRowBytes = 64 * kKiB;
// Of each table, in one transaction of a purge. Commits wait behind it.
constexpr std::int64_t kRowsPerSlice = 256;

std::int64_t SpanOf(const core::TaskEvent& event) {
  const TaskIndex span = event.first / kTasksPerSpan;
  return span == (event.first + event.count - 1) / kTasksPerSpan ? std::int64_t{span} : kNoSpan;
}

void WriteEvents(Database& db, const std::string& partition, const core::JobChange& change) {
  const std::span events = change.events;
  for (std::size_t first = 0, end = 0; first < events.size(); first = end) {
    const std::int64_t span = SpanOf(events[first]);
    for (std::size_t bytes = 0;
         end < events.size() && SpanOf(events[end]) == span && bytes < kFullEventRowBytes; ++end) {
      bytes += sizeof(core::TaskEvent) + events[end].outcome.result.size();
    }
    db.Run("INSERT INTO events (partition, job, ordinal, span, body) VALUES (?1, ?2, ?3, ?4, ?5)",
           partition, change.record.id, static_cast<std::int64_t>(change.first_event() + first),
           span, Blob{Encode(events.subspan(first, end - first))});
  }
}

void WriteJob(Database& db, const std::string& partition, const core::JobRecord& job,
              const Writes& writes) {
  const auto fresh = writes.new_jobs.find(job.id);
  if (fresh == writes.new_jobs.end()) {
    db.Run(
        "UPDATE jobs SET phase = ?3, queue = ?4, finished_at = ?5, state = ?6 "
        "WHERE partition = ?1 AND id = ?2",
        partition, job.id, job.phase, job.leaf, job.finished_at, Blob{Encode(job)});
    return;
  }
  const JobInfo& info = fresh->second.info;
  // It replaces the row of its draft, if it had one.
  db.Run(
      "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11) ON CONFLICT "
      "(partition, id) DO UPDATE SET phase = ?3, queue = ?4, priority = ?5, finished_at = ?6, "
      "\"user\" = ?7, name = ?8, repeat_key = ?9, state = ?10, info = ?11",
      partition, job.id, job.phase, job.leaf, std::int64_t{job.priority}, job.finished_at,
      info.user, info.name, info.RepeatKey(), Blob{Encode(job)}, Blob{Encode(info)});
}

// Null unless the group is new.
const Spec* NewSpecOf(const core::GroupRecord& group, const Writes& writes) {
  const auto later = writes.later_specs.find({group.job, group.first});
  if (later != writes.later_specs.end()) return &later->second;
  const auto fresh = writes.new_jobs.find(group.job);
  return fresh == writes.new_jobs.end() ? nullptr : &fresh->second.specs.at(group.first);
}

void WriteGroup(Database& db, const std::string& partition, const core::GroupRecord& group,
                const Writes& writes) {
  const std::int64_t first = group.first;
  const std::int64_t count = group.count;
  if (const Spec* spec = NewSpecOf(group, writes)) {
    db.Run(
        "INSERT INTO task_groups VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (partition, job, "
        "first_task) DO UPDATE SET tasks = ?4, policy = ?5, spec = ?6, upload = ?7",
        partition, group.job, first, count, Blob{Encode(group.policy)}, Blob{Encode(*spec)},
        spec->upload);
    return;
  }
  db.Run(
      "UPDATE task_groups SET tasks = ?4, policy = ?5 "
      "WHERE partition = ?1 AND job = ?2 AND first_task = ?3",
      partition, group.job, first, count, Blob{Encode(group.policy)});
}

void WritePool(Database& db, const std::string& partition, const core::Changes& changes) {
  if (changes.tree) {
    db.Run(
        "INSERT INTO trees VALUES (?1, 0, ?2) ON CONFLICT (partition, is_wanted) DO UPDATE SET "
        "body = ?2",
        partition, Blob{Encode(*changes.tree)});
  }
  for (const core::QueueRecord& queue : changes.queues) {
    if (queue.IsStored()) {
      db.Run(
          "INSERT INTO queues VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (partition, name) DO "
          "UPDATE SET path = ?3, parked_jobs = ?4, parked_tasks = ?5, shielded_below = ?6",
          partition, queue.name, queue.path, queue.parked_jobs, queue.parked_tasks,
          queue.shielded_below);
    } else {
      db.Run("DELETE FROM queues WHERE partition = ?1 AND name = ?2", partition, queue.name);
    }
  }
  for (const std::string& name : changes.forgotten_workers) {
    db.Run("DELETE FROM workers WHERE partition = ?1 AND name = ?2", partition, name);
  }
  for (const core::WorkerRecord& worker : changes.workers) {
    db.Run(
        "INSERT INTO workers VALUES (?1, ?2, ?3) ON CONFLICT (partition, name) DO UPDATE SET body "
        "= ?3",
        partition, worker.profile->name, Blob{Encode(worker)});
  }
  if (changes.cordons) {
    db.Run("INSERT INTO cordons VALUES (?1, ?2) ON CONFLICT (partition) DO UPDATE SET body = ?2",
           partition, Blob{Encode(*changes.cordons)});
  }
}

void WriteDeployments(Database& db, const std::string& partition, const core::Changes& changes) {
  for (const std::string& name : changes.forgotten_deployments) {
    db.Run("DELETE FROM deployments WHERE partition = ?1 AND name = ?2", partition, name);
    db.Run("DELETE FROM versions WHERE partition = ?1 AND deployment = ?2", partition, name);
  }
  for (const core::Target& target : changes.forgotten_versions) {
    db.Run("DELETE FROM versions WHERE partition = ?1 AND deployment = ?2 AND name = ?3", partition,
           target.deployment, target.version);
  }
  for (const core::DeploymentRecord& deployment : changes.deployments) {
    db.Run(
        "INSERT INTO deployments VALUES (?1, ?2, ?3) ON CONFLICT (partition, name) DO UPDATE SET "
        "body = ?3",
        partition, deployment.name, Blob{Encode(deployment)});
  }
  for (const core::VersionRecord& version : changes.versions) {
    db.Run(
        "INSERT INTO versions VALUES (?1, ?2, ?3, ?4) ON CONFLICT (partition, deployment, name) DO "
        "UPDATE SET body = ?4",
        partition, version.target.deployment, version.target.version, Blob{Encode(version)});
  }
}

void WriteFleets(Database& db, const std::string& partition, const core::Changes& changes) {
  for (const std::string& name : changes.forgotten_fleets) {
    db.Run("DELETE FROM fleets WHERE partition = ?1 AND name = ?2", partition, name);
  }
  for (const std::string& name : changes.forgotten_members) {
    db.Run("DELETE FROM members WHERE partition = ?1 AND name = ?2", partition, name);
  }
  for (const core::FleetRecord& fleet : changes.fleets) {
    db.Run(
        "INSERT INTO fleets VALUES (?1, ?2, ?3) ON CONFLICT (partition, name) DO UPDATE SET body = "
        "?3",
        partition, fleet.name, Blob{Encode(fleet)});
  }
  for (const core::MemberRecord& member : changes.members) {
    db.Run(
        "INSERT INTO members VALUES (?1, ?2, ?3) ON CONFLICT (partition, name) DO UPDATE SET body "
        "= ?3",
        partition, member.name, Blob{Encode(member)});
  }
}

}  // namespace

void AddPartition(Database& db, const std::string& partition, AttemptId first_attempt) {
  db.Run(
      "INSERT INTO partitions SELECT ?1, 0, 0, first_job, ?2 FROM catalog WHERE true ON CONFLICT "
      "DO NOTHING",
      partition, first_attempt);
}

void WriteWantedTree(Database& db, const std::string& partition, const core::TreeChange& change) {
  db.Run(
      "INSERT INTO trees VALUES (?1, 1, ?2) ON CONFLICT (partition, is_wanted) DO UPDATE SET body "
      "= ?2",
      partition, Blob{Encode(change)});
}

void WriteToken(Database& db, const TokenRow& token) {
  db.Run("INSERT INTO tokens VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET body = ?2", token.id,
         Blob{Encode(token)});
}

void WriteRows(Database& db, const std::string& partition, const Writes& writes) {
  for (const JobId job : writes.new_drafts) {
    db.Run("INSERT INTO jobs (partition, id, phase) VALUES (?1, ?2, 0)", partition, job);
  }
  for (const JobId job : writes.dropped_drafts) {
    db.Run("UPDATE jobs SET phase = 4 WHERE partition = ?1 AND id = ?2", partition, job);
  }
  for (const auto& chunk : writes.inputs) {
    db.Run("INSERT INTO inputs VALUES (?1, ?2, ?3, ?4)", partition, chunk->job,
           std::int64_t{chunk->first}, Blob{Encode(chunk->inputs)});
  }
  for (const core::JobChange& change : writes.changes.jobs) {
    WriteJob(db, partition, change.record, writes);
    WriteEvents(db, partition, change);
  }
  for (const core::GroupRecord& group : writes.changes.groups)
    WriteGroup(db, partition, group, writes);
  for (const BlobUse& use : writes.blob_uses) {
    db.Run(
        "INSERT INTO blob_uses VALUES (?1, ?2, ?3, ?4) ON CONFLICT (partition, job, output) DO "
        "UPDATE SET digest = ?4",
        partition, use.output.job, OutputKey(use.output.attempt, use.output.is_stderr), use.digest);
  }
  WritePool(db, partition, writes.changes);
  WriteDeployments(db, partition, writes.changes);
  WriteFleets(db, partition, writes.changes);
  AddUsage(db, partition, writes.changes.jobs);
  for (const JournalEntry& entry : writes.journal) AddToJournal(db, partition, entry);
}

std::vector<BlobUse> BlobsOfNextSlice(Database& db, const std::string& partition,
                                      const std::vector<JobId>& jobs) {
  std::vector<BlobUse> uses;
  for (const JobId job : jobs) {
    Rows rows = db.Query(
        "SELECT output, digest FROM blob_uses WHERE partition = ?1 AND job = ?2 ORDER BY output "
        "LIMIT ?3",
        partition, job, kRowsPerSlice - std::ssize(uses));
    while (rows.Next())
      uses.push_back(
          {.output = OutputAt(job, rows.Integer(0)), .digest = std::string(rows.Bytes(1))});
  }
  return uses;
}

void PurgeSlice(Database& db, const std::string& partition, const std::vector<JobId>& jobs) {
  std::int64_t uses = kRowsPerSlice;
  std::int64_t events = kRowsPerSlice;
  std::int64_t inputs = kRowsPerSlice;
  for (const JobId job : jobs) {
    uses -= db.Change(
        "DELETE FROM blob_uses WHERE partition = ?1 AND job = ?2 AND output IN (SELECT output FROM "
        "blob_uses WHERE partition = ?1 AND job = ?2 ORDER BY output LIMIT ?3)",
        partition, job, uses);
    events -= db.Change(
        "DELETE FROM events WHERE id IN "
        "(SELECT id FROM events WHERE partition = ?1 AND job = ?2 LIMIT ?3)",
        partition, job, events);
    inputs -= db.Change(
        "DELETE FROM inputs WHERE partition = ?1 AND job = ?2 AND first_task IN "
        "(SELECT first_task FROM inputs WHERE partition = ?1 AND job = ?2 LIMIT ?3)",
        partition, job, inputs);
    if (uses == 0 || events == 0 || inputs == 0) break;
    db.Run("DELETE FROM task_groups WHERE partition = ?1 AND job = ?2", partition, job);
    db.Run("DELETE FROM jobs WHERE partition = ?1 AND id = ?2", partition, job);
  }
  db.Reclaim();
}

}  // namespace muster::store::sql
