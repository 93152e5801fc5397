#include "store/sql/writing.h"

#include "store/codec.h"
#include "store/sql/journal.h"
#include "store/sql/layout.h"

namespace muster::store::sql {
namespace {

// Of each table, in one transaction of a purge. Commits wait behind it.
constexpr std::int64_t kRowsPerSlice = 256;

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
      "INSERT INTO partitions (name, epoch, batch, next_job, next_attempt) SELECT ?1, 0, 0, "
      "first_job, ?2 FROM catalog WHERE true ON CONFLICT "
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
  for (const BlobUse& use : writes.blob_uses) {
    db.Run(
        "INSERT INTO blob_uses VALUES (?1, ?2, ?3, ?4) ON CONFLICT (partition, job, output) DO "
        "UPDATE SET digest = ?4",
        partition, use.output.job, OutputKey(use.output.attempt, use.output.is_stderr), use.digest);
  }
  WritePool(db, partition, writes.changes);
  WriteDeployments(db, partition, writes.changes);
  WriteFleets(db, partition, writes.changes);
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
