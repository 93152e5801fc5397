#include "store/sql/edits.h"

#include <map>
#include <span>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "base/limits.h"
#include "store/codec.h"
#include "store/micros.h"
#include "store/seal.h"
#include "store/sql/layout.h"
#include "store/sql/usage.h"

namespace muster::store::sql {
namespace {

using Job = stored::Edits::Job;

// A reader decodes a whole row to find one event, so large results get rows of their own.
constexpr std::size_t kFullEventRowBytes = 64 * kKiB;
// Of each thing that a lone job's own row may hold. That row is rewritten as the job goes on.
constexpr std::size_t kMostInlineBytes = 1 * kKiB;

std::int64_t SpanOf(const core::TaskEvent& event) {
  const TaskIndex span = event.first / kTasksPerSpan;
  return span == (event.first + event.count - 1) / kTasksPerSpan ? std::int64_t{span} : kNoSpan;
}

void AddEvents(const core::JobChange& change, Job& job) {
  const std::span events = change.events;
  for (std::size_t first = 0, end = 0; first < events.size(); first = end) {
    const std::int64_t span = SpanOf(events[first]);
    for (std::size_t bytes = 0;
         end < events.size() && SpanOf(events[end]) == span && bytes < kFullEventRowBytes; ++end) {
      bytes += sizeof(core::TaskEvent) + events[end].outcome.result.size();
    }
    stored::Edits::Events& row = *job.add_events();
    row.set_ordinal(change.first_event() + first);
    row.set_span(span);
    row.set_body(store::Encode(events.subspan(first, end - first)));
  }
}

void AddState(const core::JobRecord& record, const Writes& writes, Job& job) {
  job.set_state(store::Encode(record));
  job.set_phase(Number(record.phase));
  job.set_leaf(record.leaf);
  job.set_priority(record.priority);
  job.set_finished_at(Micros(record.finished_at));
  job.set_is_lone(record.tasks == 1 && !record.build);
  const auto fresh = writes.new_jobs.find(record.id);
  if (fresh == writes.new_jobs.end()) return;
  const JobInfo& info = fresh->second.info;
  job.set_info(store::Encode(info));
  job.set_user(info.user);
  if (!info.name.empty()) job.set_name(info.name);
  job.set_repeat_key(info.RepeatKey());
}

// Null unless the group is new.
const Spec* NewSpecOf(const core::GroupRecord& group, const Writes& writes) {
  const auto later = writes.later_specs.find({group.job, group.first});
  if (later != writes.later_specs.end()) return &later->second;
  const auto fresh = writes.new_jobs.find(group.job);
  return fresh == writes.new_jobs.end() ? nullptr : &fresh->second.specs.at(group.first);
}

// Jobs that come together tend to be alike, so it remembers the last value, which must outlive it.
template <typename Value>
class Encoder {
 public:
  const std::string& operator()(const Value& value) {
    if (last_ == nullptr || *last_ != value) bytes_ = store::Encode(value);
    last_ = &value;
    return bytes_;
  }

 private:
  const Value* last_ = nullptr;
  std::string bytes_;
};

// How many of its groups, inputs and rows of events go in the job's own row: none, or the first.
struct Inlined {
  int groups = 0;
  int inputs = 0;
  int events = 0;
};

Inlined InlinedOf(const Job& job) {
  if (!job.is_lone()) return {};
  const auto fits = [](const std::string& body) { return body.size() <= kMostInlineBytes; };
  const bool is_new = !job.info().empty();
  return {
      .groups = is_new && job.groups_size() > 0 && job.groups(0).upload().empty() &&
                        fits(job.groups(0).spec())
                    ? 1
                    : 0,
      .inputs = is_new && job.inputs_size() == 1 && fits(job.inputs(0).body()) ? 1 : 0,
      .events = job.events_size() > 0 && job.events(0).ordinal() == 0 && fits(job.events(0).body())
                    ? 1
                    : 0};
}

void WriteOwnRow(Database& db, std::string_view partition, const Job& job, const Inlined& inlined) {
  const JobId id{job.id()};
  const std::int64_t phase = job.phase();
  const Blob events{inlined.events > 0 ? job.events(0).body() : std::string_view()};
  if (job.info().empty()) {
    db.Run(
        "UPDATE jobs SET phase = ?3, queue = ?4, finished_at = ?5, state = ?6, "
        "events = CASE WHEN ?7 = 1 THEN ?8 ELSE events END WHERE partition = ?1 AND id = ?2",
        partition, id, phase, job.leaf(), job.finished_at(), Blob{job.state()},
        std::int64_t{inlined.events}, events);
    return;
  }
  const auto& group = inlined.groups > 0 ? job.groups(0) : stored::Edits::Group::default_instance();
  // It replaces the row of its draft, if it had one.
  db.Run(
      "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15) "
      "ON CONFLICT (partition, id) DO UPDATE SET phase = ?3, queue = ?4, priority = ?5, "
      "finished_at = ?6, \"user\" = ?7, name = ?8, repeat_key = ?9, state = ?10, info = ?11, "
      "policy = ?12, spec = ?13, input = ?14, events = ?15",
      partition, id, phase, job.leaf(), std::int64_t{job.priority()}, job.finished_at(), job.user(),
      job.name(), job.repeat_key(), Blob{job.state()}, Blob{job.info()}, Blob{group.policy()},
      Blob{group.spec()}, Blob{inlined.inputs > 0 ? job.inputs(0).body() : std::string_view()},
      events);
}

void WriteGroup(Database& db, std::string_view partition, const Job& job,
                const stored::Edits::Group& group) {
  const JobId id{job.id()};
  const std::int64_t first = group.first_task();
  const std::int64_t count = group.tasks();
  // A lone job has one group, so any further edit of it is a change, even with a specification.
  if (!group.spec().empty() && (!job.is_lone() || &group == &job.groups(0))) {
    db.Run(
        "INSERT INTO task_groups VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (partition, job, "
        "first_task) DO UPDATE SET tasks = ?4, policy = ?5, spec = ?6, upload = ?7",
        partition, id, first, count, Blob{group.policy()}, Blob{group.spec()}, group.upload());
    return;
  }
  db.Run(
      "UPDATE task_groups SET tasks = ?4, policy = ?5 "
      "WHERE partition = ?1 AND job = ?2 AND first_task = ?3",
      partition, id, first, count, Blob{group.policy()});
  if (!job.is_lone()) return;
  db.Run("UPDATE jobs SET policy = ?3 WHERE partition = ?1 AND id = ?2 AND length(policy) > 0",
         partition, id, Blob{group.policy()});
}

void WriteJob(Database& db, std::string_view partition, const Job& job) {
  const JobId id{job.id()};
  const Inlined inlined = InlinedOf(job);
  if (job.has_state()) WriteOwnRow(db, partition, job, inlined);
  for (int i = inlined.groups; i < job.groups_size(); ++i)
    WriteGroup(db, partition, job, job.groups(i));
  for (int i = inlined.inputs; i < job.inputs_size(); ++i) {
    db.Run("INSERT INTO inputs VALUES (?1, ?2, ?3, ?4)", partition, id,
           std::int64_t{job.inputs(i).first_task()}, Blob{job.inputs(i).body()});
  }
  for (int i = inlined.events; i < job.events_size(); ++i) {
    const stored::Edits::Events& row = job.events(i);
    db.Run("INSERT INTO events (partition, job, ordinal, span, body) VALUES (?1, ?2, ?3, ?4, ?5)",
           partition, id, static_cast<std::int64_t>(row.ordinal()), row.span(), Blob{row.body()});
  }
}

}  // namespace

stored::Edits& Edits::AddCommit() {
  return *commits_.emplace_back(google::protobuf::Arena::CreateMessage<stored::Edits>(&arena_));
}

void Edits::Clear() {
  commits_.clear();
  arena_.Reset();
}

const stored::Edits& Edits::Add(const Writes& writes) {
  stored::Edits& commit = AddCommit();
  const core::Changes& changes = writes.changes;
  absl::flat_hash_map<JobId, Job*> jobs(changes.jobs.size());
  const auto job_of = [&](JobId id) -> Job& {
    Job*& job = jobs[id];
    if (job == nullptr) (job = commit.add_jobs())->set_id(Number(id));
    return *job;
  };
  for (const core::JobChange& change : changes.jobs) {
    Job& job = job_of(change.record.id);
    AddState(change.record, writes, job);
    AddEvents(change, job);
  }
  Encoder<core::Policy> encode_policy;
  Encoder<Spec> encode_spec;
  for (const core::GroupRecord& group : changes.groups) {
    stored::Edits::Group& row = *job_of(group.job).add_groups();
    row.set_first_task(group.first);
    row.set_tasks(group.count);
    row.set_policy(encode_policy(group.policy));
    const Spec* spec = NewSpecOf(group, writes);
    if (spec == nullptr) continue;
    row.set_spec(encode_spec(*spec));
    if (!spec->upload.empty()) row.set_upload(spec->upload);
  }
  for (const auto& chunk : writes.inputs) {
    stored::Edits::Inputs& row = *job_of(chunk->job).add_inputs();
    row.set_first_task(chunk->first);
    row.set_body(store::Encode(chunk->inputs));
  }
  for (const std::string& name : changes.forgotten_workers) commit.add_workers()->set_name(name);
  for (const core::WorkerRecord& worker : changes.workers) {
    stored::Edits::Worker& row = *commit.add_workers();
    row.set_name(worker.profile->name);
    row.set_body(store::Encode(worker));
  }
  ListUsage(changes.jobs, commit);
  return commit;
}

bool Edits::AddSealed(std::string_view bytes) { return Unseal(bytes, AddCommit()); }

std::size_t Edits::new_jobs() const {
  std::size_t count = 0;
  for (const stored::Edits* commit : commits_) {
    for (const Job& job : commit->jobs()) count += job.info().empty() ? 0 : 1;
  }
  return count;
}

void Edits::ApplyWorkers(Database& db, std::string_view partition) const {
  std::map<std::string_view, std::string_view> latest;
  for (const stored::Edits* commit : commits_) {
    for (const auto& worker : commit->workers()) latest[worker.name()] = worker.body();
  }
  for (const auto& [name, body] : latest) {
    if (body.empty()) {
      db.Run("DELETE FROM workers WHERE partition = ?1 AND name = ?2", partition, name);
    } else {
      db.Run(
          "INSERT INTO workers VALUES (?1, ?2, ?3) ON CONFLICT (partition, name) DO UPDATE SET "
          "body = ?3",
          partition, name, Blob{body});
    }
  }
}

void Edits::Apply(Database& db, std::string_view partition) {
  absl::btree_map<std::uint64_t, Job*> jobs;
  for (stored::Edits* commit : commits_) {
    for (Job& job : *commit->mutable_jobs()) {
      if (const auto [entry, is_first] = jobs.try_emplace(job.id(), &job); !is_first)
        entry->second->MergeFrom(job);
    }
  }
  for (const auto& [id, job] : jobs) WriteJob(db, partition, *job);
  ApplyWorkers(db, partition);
  AddUsage(db, partition, commits_);
}

}  // namespace muster::store::sql
