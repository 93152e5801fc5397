#include "store/sql/job_rows.h"

#include "base/limits.h"

namespace muster::store::sql {
namespace {

// Of each thing that a lone job's own row may hold. That row is rewritten as the job goes on.
constexpr std::size_t kMostInlineBytes = 1 * kKiB;

// How many of its groups, inputs and rows of events go in the job's own row: none, or the first.
struct Inlined {
  int groups = 0;
  int inputs = 0;
  int events = 0;
};

Inlined InlinedOf(const JobEdit& job) {
  if (!job.is_lone()) return {};
  const auto fits = [](const std::string& body) { return body.size() <= kMostInlineBytes; };
  const bool is_new = IsNew(job);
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

void WriteOwnRow(Database& db, std::string_view partition, const JobEdit& job,
                 const Inlined& inlined) {
  const JobId id{job.id()};
  const std::int64_t phase = job.phase();
  const Blob events{inlined.events > 0 ? job.events(0).body() : std::string_view()};
  if (!IsNew(job)) {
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

void WriteGroup(Database& db, std::string_view partition, const JobEdit& job,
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

}  // namespace

bool IsOneRow(const JobEdit& job) {
  const Inlined inlined = InlinedOf(job);
  return IsNew(job) && inlined.groups == job.groups_size() && inlined.inputs == job.inputs_size() &&
         inlined.events == job.events_size();
}

void WriteJob(Database& db, std::string_view partition, const JobEdit& job) {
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

}  // namespace muster::store::sql
