#include "store/sql/edits.h"

#include <algorithm>
#include <map>
#include <span>

#include <absl/container/flat_hash_map.h>

#include "base/limits.h"
#include "store/codec.h"
#include "store/micros.h"
#include "store/sql/decoding.h"
#include "store/sql/job_rows.h"
#include "store/sql/layout.h"
#include "store/sql/packing.h"
#include "store/sql/usage.h"

namespace muster::store::sql {
namespace {

// A reader decodes a whole row to find one event, so large results get rows of their own.
constexpr std::size_t kFullEventRowBytes = 64 * kKiB;
constexpr std::size_t kLargestArenaBlockBytes = 64 * kKiB;

std::int64_t SpanOf(const core::TaskEvent& event) {
  const TaskIndex span = event.first / kTasksPerSpan;
  return span == (event.first + event.count - 1) / kTasksPerSpan ? std::int64_t{span} : kNoSpan;
}

void AddEvents(const core::JobChange& change, JobEdit& job) {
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

void AddState(const core::JobRecord& record, const Writes& writes, JobEdit& job) {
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

}  // namespace

stored::Edits& Edits::AddCommit() {
  google::protobuf::ArenaOptions options;
  options.start_block_size = 2 * kKiB;
  options.max_block_size = kLargestArenaBlockBytes;
  const auto& arena = arenas_.emplace_back(std::make_unique<google::protobuf::Arena>(options));
  return *commits_.emplace_back(google::protobuf::Arena::CreateMessage<stored::Edits>(arena.get()));
}

const stored::Edits& Edits::Add(const Writes& writes) {
  stored::Edits& commit = AddCommit();
  const core::Changes& changes = writes.changes;
  absl::flat_hash_map<JobId, JobEdit*> jobs(changes.jobs.size());
  const auto job_of = [&](JobId id) -> JobEdit& {
    JobEdit*& job = jobs[id];
    if (job == nullptr) (job = commit.add_jobs())->set_id(Number(id));
    return *job;
  };
  for (const core::JobChange& change : changes.jobs) {
    JobEdit& job = job_of(change.record.id);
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

const stored::Edits& Edits::Add(std::span<const JobEdit* const> jobs) {
  stored::Edits& commit = AddCommit();
  for (const JobEdit* job : jobs) *commit.add_jobs() = *job;
  return commit;
}

const stored::Edits& Edits::AddPacked(std::string_view bytes, std::string_view what) {
  stored::Edits& commit = AddCommit();
  if (Unpack(bytes, commit)) return commit;
  throw WrongChecksum(what);
}

void Edits::Add(Edits later) {
  std::ranges::move(later.arenas_, std::back_inserter(arenas_));
  std::ranges::copy(later.commits_, std::back_inserter(commits_));
}

std::vector<const JobEdit*> Edits::MergeJobs() {
  std::vector<std::pair<std::uint64_t, JobEdit*>> all;
  for (stored::Edits* commit : commits_) {
    for (JobEdit& job : *commit->mutable_jobs()) all.emplace_back(job.id(), &job);
  }
  std::ranges::stable_sort(all, {}, [](const auto& entry) { return entry.first; });
  std::vector<const JobEdit*> merged;
  for (auto next = all.begin(); next != all.end();) {
    const auto [id, job] = *next++;
    for (; next != all.end() && next->first == id; ++next) job->MergeFrom(*next->second);
    merged.push_back(job);
  }
  return merged;
}

void Edits::ApplyAllButJobs(Database& db, std::string_view partition) const {
  AddUsage(db, partition, commits_);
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
  for (const JobEdit* job : MergeJobs()) WriteJob(db, partition, *job);
  ApplyAllButJobs(db, partition);
}

}  // namespace muster::store::sql
