#pragma once

#include <array>

namespace muster::store::postgres {

// The tables are those that sqlite/schema.h describes, with the same columns in the same order, but
// for `arrears` and `bundles`; and what several servers need besides. Text is bytea; connection.cc
// says why. Rows that are rewritten all the time leave room in their pages, so that no index need
// change with them.
constexpr const char* kFirstFormat = R"sql(DO $$ BEGIN
IF to_regnamespace('muster') IS NULL THEN CREATE SCHEMA muster; END IF;

CREATE TABLE muster_format (version bigint NOT NULL);
INSERT INTO muster_format VALUES (0);

CREATE TABLE catalog (commits bigint NOT NULL, first_job bigint NOT NULL);
INSERT INTO catalog VALUES (0, 1);

CREATE TABLE settings (name bytea PRIMARY KEY, value bytea NOT NULL);

CREATE TABLE tokens (
  id bytea PRIMARY KEY, body bytea NOT NULL, rowid bigint GENERATED ALWAYS AS IDENTITY);

-- A server is alive for as long as the others see `beats` change.
CREATE TABLE servers (id bigint PRIMARY KEY, address bytea NOT NULL, beats bigint NOT NULL)
  WITH (fillfactor = 20);

CREATE TABLE partitions (
  name bytea PRIMARY KEY, epoch bigint NOT NULL, batch bigint NOT NULL, next_job bigint NOT NULL,
  next_attempt bigint NOT NULL, owner bigint NOT NULL DEFAULT 0) WITH (fillfactor = 20);

CREATE TABLE trees (
  partition bytea, is_wanted bigint, body bytea NOT NULL, PRIMARY KEY (partition, is_wanted));

CREATE TABLE queues (
  partition bytea, name bytea, path bytea NOT NULL, parked_jobs bigint NOT NULL,
  parked_tasks bigint NOT NULL, shielded_below bigint NOT NULL, PRIMARY KEY (partition, name));

CREATE TABLE workers (
  partition bytea, name bytea, body bytea NOT NULL, PRIMARY KEY (partition, name))
  WITH (fillfactor = 40);

CREATE TABLE cordons (partition bytea PRIMARY KEY, body bytea NOT NULL);

CREATE TABLE deployments (
  partition bytea, name bytea, body bytea NOT NULL, PRIMARY KEY (partition, name));

CREATE TABLE versions (
  partition bytea, deployment bytea, name bytea, body bytea NOT NULL,
  PRIMARY KEY (partition, deployment, name)) WITH (fillfactor = 40);

CREATE TABLE fleets (
  partition bytea, name bytea, body bytea NOT NULL, PRIMARY KEY (partition, name));

CREATE TABLE members (
  partition bytea, name bytea, body bytea NOT NULL, PRIMARY KEY (partition, name));

CREATE TABLE jobs (
  partition bytea, id bigint, phase bigint NOT NULL, queue bytea, priority bigint,
  finished_at bigint, "user" bytea, name bytea, repeat_key bytea, state bytea, info bytea,
  policy bytea, spec bytea, input bytea, events bytea, PRIMARY KEY (partition, id)) WITH (fillfactor = 80);
CREATE INDEX jobs_by_name ON jobs (partition, "user", name, id) WHERE name != '';
CREATE INDEX jobs_by_key ON jobs (partition, "user", repeat_key, id) WHERE repeat_key != '';
CREATE INDEX jobs_open ON jobs (partition, phase, queue, priority DESC, id) WHERE phase != 3;
CREATE INDEX jobs_unfinished ON jobs (partition, id) WHERE phase != 3;
CREATE INDEX jobs_done ON jobs (partition, finished_at) WHERE phase = 3;

CREATE TABLE task_groups (
  partition bytea, job bigint, first_task bigint, tasks bigint NOT NULL, policy bytea NOT NULL,
  spec bytea NOT NULL, upload bytea NOT NULL, PRIMARY KEY (partition, job, first_task));
CREATE INDEX task_groups_with_upload ON task_groups (partition, job, upload) WHERE upload != '';

CREATE TABLE inputs (
  partition bytea, job bigint, first_task bigint, body bytea NOT NULL,
  PRIMARY KEY (partition, job, first_task));

CREATE TABLE events (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, partition bytea NOT NULL,
  job bigint NOT NULL, ordinal bigint NOT NULL, span bigint NOT NULL, body bytea NOT NULL,
  UNIQUE (partition, job, ordinal));
CREATE INDEX events_by_span ON events (partition, job, span);

-- To compress these would cost a commit more time than to write them.
ALTER TABLE inputs ALTER body SET STORAGE EXTERNAL;
ALTER TABLE events ALTER body SET STORAGE EXTERNAL;

CREATE TABLE blob_uses (
  partition bytea, job bigint, output bigint, digest bytea NOT NULL,
  PRIMARY KEY (partition, job, output));

CREATE TABLE usage (
  partition bytea, is_day bigint, minute bigint, queue bytea, "user" bytea,
  attempts bigint NOT NULL, task float8 NOT NULL, cpu float8 NOT NULL, memory_gib float8 NOT NULL,
  gpu float8 NOT NULL, PRIMARY KEY (partition, is_day, minute, queue, "user"))
  WITH (fillfactor = 70);

CREATE TABLE journal (
  partition bytea, id bigint, subject bigint NOT NULL, name bytea NOT NULL, "user" bytea NOT NULL,
  body bytea NOT NULL, PRIMARY KEY (partition, id));
CREATE INDEX journal_by_name ON journal (partition, subject, name, id);

CREATE TABLE cache_items (
  key bytea PRIMARY KEY, size bigint NOT NULL, file bigint NOT NULL, used_at bigint NOT NULL);
CREATE INDEX cache_items_by_use ON cache_items (used_at);
CREATE TABLE cache_bytes (key bytea PRIMARY KEY, body bytea NOT NULL);
CREATE TABLE cache_size (bytes bigint NOT NULL) WITH (fillfactor = 20);
INSERT INTO cache_size VALUES (0);
END $$)sql";

// The Nth takes a store from the format before it to format N. All that are due run in one
// transaction. One that has been released never changes.
constexpr std::array kMigrations = {kFirstFormat};

}  // namespace muster::store::postgres
