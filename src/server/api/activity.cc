#include <algorithm>

#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "base/words.h"
#include "client/outcome.h"
#include "client/wire.h"
#include "server/api/convert.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/monitor/pulse.h"
#include "server/monitor/recaps.h"
#include "store/micros.h"

namespace muster::server {
namespace {

using store::JournalEntry;
using store::Subject;
using Entries = std::vector<JournalEntry>;

constexpr std::uint32_t kEventsPerPage = 1000;
constexpr Duration kUsualPeriod = std::chrono::minutes(15);

static_assert(Number(Subject::kJob) == v1::SUBJECT_JOB &&
              Number(Subject::kFleet) == v1::SUBJECT_FLEET);

struct Digest {
  store::JobInfo info;
  core::JobView view;
  Recap recap;
};

Result<Digest> ReadDigest(const Call& call, const std::string& name) {
  MUSTER_ASSIGN(store::JobRow job, FindControlledJob(call.backend.store, call.caller, name));
  MUSTER_ASSIGN(core::JobView view, call.backend.engine.Call([&](engine::Partition& partition) {
    return partition.Inspect(job.record.id, {.first = 0, .end = job.record.tasks});
  }));
  MUSTER_ASSIGN(Recap recap, call.backend.recaps.Of(call.backend.store, view));
  return Digest{.info = std::move(job.info), .view = std::move(view), .recap = std::move(recap)};
}

std::string Describe(const core::TaskEvent& setback, JobId job, std::uint64_t first_task) {
  v1::Outcome outcome;
  ToWire(setback.outcome, outcome);
  const bool is_free = core::IsFree(setback.outcome.reason) && !core::IsFinal(setback.state);
  return fmt::format("{} of job {} {}{}: {}{}",
                     setback.count > 1 ? Counted(setback.count, "task")
                                       : fmt::format("task {}", first_task + setback.first),
                     Number(job), is_free ? "was stopped" : "failed",
                     setback.worker.empty() ? "" : " on " + setback.worker,
                     DescribeEnd(v1::TASK_STATE_FAILED, outcome),
                     core::IsFinal(setback.state) ? "" : "; it is to run again");
}

std::string DescribeEnding(const core::JobRecord& job) {
  const core::TaskCounts& counts = job.counts;
  std::string text =
      fmt::format("has ended after {}: {} succeeded",
                  FormatDuration(job.finished_at - job.submitted_at), counts.succeeded);
  if (counts.failed > 0) text += fmt::format(", {} failed", counts.failed);
  if (counts.cancelled > 0) text += fmt::format(", {} cancelled", counts.cancelled);
  return text;
}

// The journal has only what people did to a job afterwards. To write the rest there too would
// double the cost of a small job, so it is worked out from the job's own rows.
Entries Interleave(const Digest& digest, const Entries& journal) {
  const core::JobRecord& job = digest.view.record;
  Entries entries;
  const auto add = [&](WallTime at, std::string action, const std::string& what) {
    entries.push_back({.at = at,
                       .name = NameOf(job.id),
                       .action = std::move(action),
                       .sentence = fmt::format("job {} {}", Number(job.id), what)});
  };
  add(job.submitted_at, "submitted", "is submitted, with " + Counted(job.tasks, "task"));
  entries.back().user = digest.info.user;
  if (const auto& start = digest.recap.first_start())
    add(start->at, "started", "has started, on " + start->worker);
  entries.insert(entries.end(), journal.rbegin(), journal.rend());
  for (const core::TaskEvent& setback : digest.recap.setbacks()) {
    add(setback.at, "task_failed", "");
    entries.back().sentence = Describe(setback, job.id, digest.info.first_task);
  }
  if (job.phase == core::Phase::kDone) add(job.finished_at, "ended", DescribeEnding(job));
  std::ranges::stable_sort(entries, {}, &JournalEntry::at);
  for (std::int64_t id = 0; JournalEntry & entry : entries)
    entry.id = id = std::max(id + 1, store::Micros(entry.at));
  return entries;
}

Result<Entries> ScanJob(const Call& call, const store::JournalScan& scan) {
  MUSTER_ASSIGN(const Digest digest, ReadDigest(call, scan.name));
  MUSTER_ASSIGN(const Entries journal,
                call.backend.store.ReadJournal({.subject = Subject::kJob,
                                                .name = NameOf(digest.view.record.id),
                                                .newest_first = true,
                                                .limit = kEventsPerPage}));
  Entries entries = Interleave(digest, journal);
  std::erase_if(entries, [&](const JournalEntry& entry) {
    return entry.id <= scan.above || entry.id >= scan.below ||
           (!scan.user.empty() && entry.user != scan.user);
  });
  if (scan.newest_first) std::ranges::reverse(entries);
  entries.resize(std::min(entries.size(), scan.limit));
  return entries;
}

Result<store::JournalScan> ReadScan(const v1::ListEventsRequest& request) {
  MUSTER_TRY(CheckText("the user's name", request.user()));
  MUSTER_ASSIGN(const Duration period, ReadDuration("--since", request.since_ms()));
  const std::uint32_t limit = request.limit() == 0 ? kEventsPerPage : request.limit();
  // One more shows whether this page is the last.
  store::JournalScan scan{.name = request.name(),
                          .user = request.user(),
                          .newest_first = request.newest_first(),
                          .limit = std::min(limit, kEventsPerPage) + 1};
  if (request.subject() != v1::SUBJECT_UNSPECIFIED && v1::Subject_IsValid(request.subject())) {
    scan.subject = static_cast<Subject>(request.subject());
  } else if (!scan.name.empty() || request.subject() != v1::SUBJECT_UNSPECIFIED) {
    return Fail(Code::kInvalid,
                "say whether the subject is a job, worker, queue, deployment or fleet");
  }
  if (scan.subject == Subject::kQueue && !scan.name.empty()) {
    MUSTER_ASSIGN(scan.name, ReadQueueFilter(scan.name));
  }
  if (request.cursor() > 0) {
    (scan.newest_first ? scan.below : scan.above) =
        static_cast<std::int64_t>(std::min<std::uint64_t>(request.cursor(), scan.below));
  }
  if (period > Duration(0)) scan.above = std::max(scan.above, store::Micros(WallNow() - period));
  return scan;
}

void Fill(const JournalEntry& entry, v1::Event& wire) {
  wire.set_id(entry.id);
  wire.set_at_unix_ms(ToUnixMillis(entry.at));
  wire.set_subject(static_cast<v1::Subject>(entry.subject));
  wire.set_name(client::ToMessageText(entry.name));
  wire.set_action(entry.action);
  wire.set_user(client::ToMessageText(entry.user));
  wire.set_sentence(client::ToMessageText(entry.sentence));
}

}  // namespace

JournalEntry Call::Deed(Subject subject, std::string name, std::string action,
                        std::string_view sentence) const {
  std::string whole = fmt::format("{} {} {}", NameOf(subject), name, sentence);
  return {.subject = subject,
          .name = std::move(name),
          .action = std::move(action),
          .user = caller.who.user,
          .sentence = std::move(whole)};
}

Result<v1::JobSummary> Handle(const Call& call, const v1::SummarizeJobRequest& request) {
  MUSTER_ASSIGN(const Digest digest, ReadDigest(call, request.job()));
  return digest.recap.Summarize(digest.view, digest.info.first_task, WallNow());
}

Result<v1::ListEventsResponse> Handle(const Call& call, const v1::ListEventsRequest& request) {
  MUSTER_ASSIGN(const store::JournalScan scan, ReadScan(request));
  const bool is_of_job = scan.subject == Subject::kJob && !scan.name.empty();
  MUSTER_ASSIGN(Entries entries,
                is_of_job ? ScanJob(call, scan) : call.backend.store.ReadJournal(scan));
  v1::ListEventsResponse response;
  if (entries.size() == scan.limit) {
    entries.pop_back();
    response.set_next_cursor(entries.back().id);
  }
  for (const JournalEntry& entry : entries) Fill(entry, *response.add_events());
  return response;
}

Result<v1::History> Handle(const Call& call, const v1::GetHistoryRequest& request) {
  MUSTER_ASSIGN(const Duration period, ReadDuration("the period", request.period_ms()));
  if (period > History::kLongestPeriod)
    return Fail(Code::kInvalid, "the history goes back a day; for more, scrape /metrics");
  return call.backend.pulse.ReadHistory(period > Duration(0) ? period : kUsualPeriod);
}

}  // namespace muster::server
