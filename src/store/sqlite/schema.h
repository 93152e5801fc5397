#pragma once

#include <cstdint>

namespace muster::store::sqlite {

// PRAGMA user_version. A store of a higher version is refused.
constexpr std::int64_t kFormatVersion = 1;
// PRAGMA application_id: "MSTR".
constexpr std::int64_t kApplicationId = 0x4d535452;
// A small commit writes and syncs two whole pages or more. Half the usual size takes a tenth off a
// round trip.
constexpr std::int64_t kPageBytes = 2048;

// Blobs are described in codec.h. The other columns exist to be searched. Tables with large rows
// keep their rowid, since SQLite reads a whole row to compare its key in a table without one.
// Phases: 0 draft, 1 live, 2 parked, 3 done, 4 expired.
constexpr const char* kSchema = R"sql(
-- One row. `commits` counts those that belong to no partition. A new partition's ids begin at
-- `first_job`, which a repair raises past those of any partition that it may have lost.
CREATE TABLE catalog (commits INTEGER NOT NULL, first_job INTEGER NOT NULL);
INSERT INTO catalog VALUES (0, 1);

-- What all who use the store must agree on. A row never changes.
CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL);

CREATE TABLE tokens (id TEXT NOT NULL UNIQUE, body BLOB NOT NULL);

-- `owed_jobs` counts those that exist only in `arrears`, so that a repair can say how many it lost.
CREATE TABLE partitions (
  name TEXT PRIMARY KEY, epoch INTEGER NOT NULL, batch INTEGER NOT NULL,
  next_job INTEGER NOT NULL, next_attempt INTEGER NOT NULL,
  owed_jobs INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;

-- The tree in force, and that of the last file.
CREATE TABLE trees (
  partition TEXT NOT NULL, is_wanted INTEGER NOT NULL, body BLOB NOT NULL,
  UNIQUE (partition, is_wanted));

CREATE TABLE queues (
  partition TEXT, name TEXT, path TEXT NOT NULL, parked_jobs INTEGER NOT NULL,
  parked_tasks INTEGER NOT NULL, shielded_below INTEGER NOT NULL,
  PRIMARY KEY (partition, name)) WITHOUT ROWID;

-- With its open attempts: these rows are rewritten all the time.
CREATE TABLE workers (
  partition TEXT NOT NULL, name TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (partition, name));

-- One row holds all of a partition's.
CREATE TABLE cordons (partition TEXT NOT NULL UNIQUE, body BLOB NOT NULL);

-- With its history.
CREATE TABLE deployments (
  partition TEXT NOT NULL, name TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (partition, name));

-- `name` is empty for the workers that state none. A row is rewritten as its attempts end.
CREATE TABLE versions (
  partition TEXT, deployment TEXT, name TEXT, body BLOB NOT NULL,
  PRIMARY KEY (partition, deployment, name)) WITHOUT ROWID;

-- With its templates.
CREATE TABLE fleets (
  partition TEXT NOT NULL, name TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (partition, name));

-- The workers that fleets have ordered, whether or not they are in `workers`.
CREATE TABLE members (
  partition TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (partition, name)) WITHOUT ROWID;

-- `queue` is the record's `leaf`: a name in `queues`, whose row has the path if it has changed.
-- The last four spare a job of one task its rows in the next three tables: its group, its input and
-- its first row of events. Each is empty, or NULL, if that is in its table.
CREATE TABLE jobs (
  partition TEXT NOT NULL, id INTEGER NOT NULL, phase INTEGER NOT NULL,
  queue TEXT, priority INTEGER, finished_at INTEGER, user TEXT, name TEXT, repeat_key TEXT,
  state BLOB, info BLOB, policy BLOB, spec BLOB, input BLOB, events BLOB, UNIQUE (partition, id));
CREATE INDEX jobs_by_name ON jobs (partition, user, name, id) WHERE name != '';
CREATE INDEX jobs_by_key ON jobs (partition, user, repeat_key, id) WHERE repeat_key != '';
CREATE INDEX jobs_open ON jobs (partition, phase, queue, priority DESC, id) WHERE phase != 3;
CREATE INDEX jobs_unfinished ON jobs (partition, id, phase) WHERE phase != 3;
CREATE INDEX jobs_done ON jobs (partition, finished_at) WHERE phase = 3;

CREATE TABLE task_groups (
  partition TEXT NOT NULL, job INTEGER NOT NULL, first_task INTEGER NOT NULL,
  tasks INTEGER NOT NULL, policy BLOB NOT NULL, spec BLOB NOT NULL, upload TEXT NOT NULL,
  UNIQUE (partition, job, first_task));
CREATE INDEX task_groups_with_upload ON task_groups (partition, job, upload) WHERE upload != '';

CREATE TABLE inputs (
  partition TEXT NOT NULL, job INTEGER NOT NULL, first_task INTEGER NOT NULL, body BLOB NOT NULL,
  UNIQUE (partition, job, first_task));

-- Appended in finishing order, many to a row. `ordinal` is the first one's place in its job.
CREATE TABLE events (
  id INTEGER PRIMARY KEY, partition TEXT NOT NULL, job INTEGER NOT NULL, ordinal INTEGER NOT NULL,
  span INTEGER NOT NULL, body BLOB NOT NULL, UNIQUE (partition, job, ordinal));
CREATE INDEX events_by_span ON events (partition, job, span);

-- Commits whose Edits are not yet in their tables; sql/arrears.h says why.
CREATE TABLE arrears (partition TEXT NOT NULL, body BLOB NOT NULL);

-- Finished jobs that have no row in `jobs`, as Edits; sql/bundles.h says which. The two requests are
-- the times in their ids, and `finished_at` is the latest.
CREATE TABLE bundles (
  partition TEXT NOT NULL, first_job INTEGER NOT NULL, last_job INTEGER NOT NULL,
  first_request INTEGER NOT NULL, last_request INTEGER NOT NULL, finished_at INTEGER NOT NULL,
  body BLOB NOT NULL, UNIQUE (partition, last_job));
CREATE INDEX bundles_by_request ON bundles (partition, last_request, first_request);
CREATE INDEX bundles_done ON bundles (partition, finished_at);

CREATE TABLE blob_uses (
  partition TEXT, job INTEGER, output INTEGER, digest TEXT NOT NULL,
  PRIMARY KEY (partition, job, output)) WITHOUT ROWID;

-- `minute` counts from 1970, and for a day is its first. Times are seconds.
CREATE TABLE usage (
  partition TEXT, is_day INTEGER, minute INTEGER, queue TEXT, user TEXT, attempts INTEGER NOT NULL,
  task REAL NOT NULL, cpu REAL NOT NULL, memory_gib REAL NOT NULL, gpu REAL NOT NULL,
  PRIMARY KEY (partition, is_day, minute, queue, user)) WITHOUT ROWID;

-- What `muster events` shows. `id` rises with time.
CREATE TABLE journal (
  partition TEXT, id INTEGER, subject INTEGER NOT NULL, name TEXT NOT NULL, user TEXT NOT NULL,
  body BLOB NOT NULL, PRIMARY KEY (partition, id)) WITHOUT ROWID;
CREATE INDEX journal_by_name ON journal (partition, subject, name, id);

-- The index of the cache, if its blobs are in a bucket; blobs/item.h describes the columns. Bytes
-- have their own table, so that a use does not rewrite them. Whoever writes to any of the three
-- first locks the one row of `cache_size`.
CREATE TABLE cache_items (
  key BLOB PRIMARY KEY, size INTEGER NOT NULL, file INTEGER NOT NULL, used_at INTEGER NOT NULL)
  WITHOUT ROWID;
CREATE INDEX cache_items_by_use ON cache_items (used_at);
CREATE TABLE cache_bytes (key BLOB NOT NULL UNIQUE, body BLOB NOT NULL);
CREATE TABLE cache_size (bytes INTEGER NOT NULL);
INSERT INTO cache_size VALUES (0);
)sql";

}  // namespace muster::store::sqlite
