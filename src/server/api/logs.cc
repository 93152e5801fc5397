#include <algorithm>

#include "base/limits.h"
#include "blobs/digest.h"
#include "server/api/handlers.h"
#include "server/api/stories.h"

namespace muster::server {
namespace {

constexpr std::size_t kLogChunkBytes = 64 * kKiB;
constexpr std::uint32_t kTasksPerRead = 256;

// One ReadLogs call. It holds one chunk at a time, so a slow reader costs nothing but its thread.
class LogReader {
 public:
  LogReader(const Call& call, const v1::ReadLogsRequest& request, const store::JobRow& job,
            const LogSink& send)
      : call_(call), request_(request), job_(job), send_(send) {}

  Result<> Run(core::TaskRange tasks) {
    if (request_.has_resume()) {
      MUSTER_ASSIGN(const TaskIndex task, FindTask(job_, request_.resume().task()));
      tasks.first = std::max(tasks.first, task);
      position_ = request_.resume();
    }
    NewsWait news(call_.backend.watchers, job_.record.id, NewsWait::Of::kAnything);
    for (std::uint32_t span = kTasksPerRead; tasks.first < tasks.end;) {
      const core::TaskRange window{.first = tasks.first,
                                   .end = std::min(tasks.end, tasks.first + span)};
      MUSTER_ASSIGN(tasks.first, SendWindow(window));
      const bool caught_up = tasks.first < window.end;
      span = caught_up ? 1 : std::min(2 * span, kTasksPerRead);
      if (caught_up) Await(news);
    }
    return {};
  }

  // The members of a gang run together, so none of them may wait for another's output to end.
  Result<> RunInterleaved() {
    std::vector<v1::LogPosition> positions(job_.record.tasks);
    for (const v1::LogPosition& position : request_.resume_each()) {
      MUSTER_ASSIGN(const TaskIndex task, FindTask(job_, position.task()));
      positions[task] = position;
    }
    NewsWait news(call_.backend.watchers, job_.record.id, NewsWait::Of::kAnything);
    while (true) {
      MUSTER_ASSIGN(const std::vector<Story> stories, Look({.first = 0, .end = job_.record.tasks}));
      bool all_over = true;
      for (TaskIndex task = 0; task < job_.record.tasks; ++task) {
        position_ = positions[task];
        MUSTER_ASSIGN(const bool is_over, SendTask(task, stories[task]));
        positions[task] = position_;
        all_over &= is_over;
      }
      if (all_over) return {};
      Await(news);
    }
  }

 private:
  static std::unexpected<Error> Abandoned() {
    return Fail(Code::kUnavailable, "the call has ended");
  }

  // It asks the engine nothing meanwhile, so that followers of quiet jobs cost the others nothing.
  void Await(NewsWait& news) const {
    while (!news.Wait(kAbandonCheck) && !call_.is_abandoned() && call_.caller.CheckNotRevoked()) {
    }
  }

  Result<std::vector<Story>> Look(core::TaskRange window) {
    MUSTER_TRY(call_.caller.CheckNotRevoked());
    if (call_.is_abandoned()) return Abandoned();
    MUSTER_ASSIGN(const core::JobView view,
                  call_.backend.engine.Call([&](engine::Partition& partition) {
                    return partition.Inspect(job_.record.id, window);
                  }));
    may_restart_ = view.record.gang && view.record.phase != core::Phase::kDone;
    return ReadStories(call_.backend.store, view, window);
  }

  // Returns the first task that may have more to come.
  Result<TaskIndex> SendWindow(core::TaskRange window) {
    MUSTER_ASSIGN(const std::vector<Story> stories, Look(window));
    for (TaskIndex task = window.first; task < window.end; ++task) {
      MUSTER_ASSIGN(const bool is_over, SendTask(task, stories[task - window.first]));
      if (!is_over) return task;
      position_.Clear();
    }
    return window.end;
  }

  Result<bool> SendTask(TaskIndex task, const Story& story) {
    position_.set_task(std::uint64_t{job_.info.first_task} + task);
    const auto attempts = static_cast<std::uint32_t>(story.attempts.size());
    const bool is_over = !request_.follow() || (core::IsFinal(story.state) && !may_restart_);
    if (is_over && request_.has_task() && request_.attempt() > attempts) {
      return Fail(Code::kNotFound, "task {} of job {} has no attempt {}; it has had {}",
                  request_.task(), Number(job_.record.id), request_.attempt(), attempts);
    }
    bool skip_to_tail = false;
    if (position_.attempt() == 0) {
      // Unless it follows, it wants what was printed, and an attempt that has not begun has
      // nothing.
      const bool last_is_blank = story.state == core::TaskState::kAssigned && !request_.follow();
      const std::uint32_t latest = std::max(attempts - (last_is_blank ? 1 : 0), 1U);
      position_.set_attempt(request_.attempt() > 0 ? request_.attempt() : latest);
      skip_to_tail = request_.tail_bytes() > 0;
    }
    while (position_.attempt() <= attempts) {
      const Story::Attempt& attempt = story.attempts[position_.attempt() - 1];
      for (const v1::OutputStream stream : {v1::OUTPUT_STREAM_STDOUT, v1::OUTPUT_STREAM_STDERR}) {
        if (request_.stream() != v1::OUTPUT_STREAM_UNSPECIFIED && request_.stream() != stream)
          continue;
        MUSTER_TRY(SendStream(attempt, stream, skip_to_tail));
      }
      if (!request_.follow() || !core::IsFinal(attempt.state)) break;
      position_.set_attempt(position_.attempt() + 1);
      position_.clear_stdout_offset();
      position_.clear_stderr_offset();
      skip_to_tail = false;
    }
    return is_over;
  }

  Result<> SendStream(const Story::Attempt& attempt, v1::OutputStream stream, bool skip_to_tail) {
    const bool is_stderr = stream == v1::OUTPUT_STREAM_STDERR;
    const OutputId id{.job = job_.record.id, .attempt = attempt.id, .is_stderr = is_stderr};
    const std::string& digest =
        is_stderr ? attempt.outcome.stderr_digest : attempt.outcome.stdout_digest;
    const auto advance_to = [&](std::uint64_t offset) {
      is_stderr ? position_.set_stderr_offset(offset) : position_.set_stdout_offset(offset);
      return offset;
    };
    // Only up to its present size, so that a stream that never pauses cannot starve the other.
    MUSTER_ASSIGN(const std::uint64_t size, call_.backend.outputs.Size(id, digest));
    std::uint64_t offset = is_stderr ? position_.stderr_offset() : position_.stdout_offset();
    if (skip_to_tail) offset = advance_to(size - std::min(size, request_.tail_bytes()));

    // Part of a blob cannot be checked.
    std::optional<blobs::Digester> whole;
    if (offset == 0 && !digest.empty()) whole.emplace();
    v1::LogChunk chunk;
    chunk.set_stream(stream);
    while (offset < size) {
      MUSTER_ASSIGN(
          *chunk.mutable_data(),
          call_.backend.outputs.Read(id, digest, offset, std::min(kLogChunkBytes, size - offset)));
      if (chunk.data().empty()) break;  // The job has just expired.
      offset = advance_to(offset + chunk.data().size());
      *chunk.mutable_next() = position_;
      if (whole) whole->Add(chunk.data());
      MUSTER_TRY(call_.caller.CheckNotRevoked());
      if (!send_(chunk)) return Abandoned();
    }
    if (whole && whole->Finish() != digest) {
      return std::unexpected(
          call_.backend.outputs.Damaged(id, digest, "does not match its digest"));
    }
    return {};
  }

  const Call& call_;
  const v1::ReadLogsRequest& request_;
  const store::JobRow& job_;
  const LogSink& send_;
  v1::LogPosition position_;
  bool may_restart_ = false;  // It is a gang, whose members that have ended may yet run again.
};

}  // namespace

Result<> Handle(const Call& call, const v1::ReadLogsRequest& request, const LogSink& send) {
  MUSTER_ASSIGN(const store::JobRow job,
                FindControlledJob(call.backend.store, call.caller, request.job()));
  if (request.interleave()) {
    if (job.record.gang && !request.has_task())
      return LogReader(call, request, job, send).RunInterleaved();
    return Fail(Code::kInvalid, "only the output of a whole gang can be interleaved");
  }
  core::TaskRange tasks{.first = 0, .end = job.record.tasks};
  if (request.has_task()) {
    MUSTER_ASSIGN(const TaskIndex task, FindTask(job, request.task()));
    tasks = core::Only(task);
  }
  return LogReader(call, request, job, send).Run(tasks);
}

Result<v1::AppendOutputResponse> Handle(const Call& call, const v1::AppendOutputRequest& request) {
  if (request.stream() != v1::OUTPUT_STREAM_STDOUT &&
      request.stream() != v1::OUTPUT_STREAM_STDERR) {
    return Fail(Code::kInvalid, "say whether the output is stdout or stderr");
  }
  const OutputId id{.job = JobId{request.job()},
                    .attempt = AttemptId{request.attempt()},
                    .is_stderr = request.stream() == v1::OUTPUT_STREAM_STDERR};
  MUSTER_ASSIGN(const store::JobRow job, FindJob(call.backend.store, id.job));
  MUSTER_ASSIGN(const TaskIndex task, FindTask(job, request.task()));
  const auto if_current = [&](const std::string& digest) {
    return call.backend.engine.Call([&](engine::Partition& partition) -> Result<> {
      if (!partition.core().IsCurrent(id.job, task, id.attempt)) {
        return Fail(Code::kNotFound, "attempt {} is no longer current", request.attempt());
      }
      if (!digest.empty()) partition.UseBlob({.output = id, .digest = digest});
      return {};
    });
  };
  // To the worker, NOT_FOUND means to drop the output. A missing file must not.
  const auto stored = [](auto result) {
    if (!result && result.error().code == Code::kNotFound) result.error().code = Code::kUnavailable;
    return result;
  };
  MUSTER_TRY(if_current(""));

  v1::AppendOutputResponse response;
  MUSTER_ASSIGN(const std::uint64_t size,
                stored(call.backend.outputs.Append(id, request.offset(), request.data())));
  response.set_size(size);
  call.backend.watchers.PublishOutput(id.job);
  if (request.last() && size == request.offset() + request.data().size()) {
    MUSTER_ASSIGN(*response.mutable_digest(), stored(call.backend.outputs.Seal(id, if_current)));
  }
  return response;
}

}  // namespace muster::server
