#include "muster/handlers.h"

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/limits.h"
#include "base/units.h"
#include "client/text.h"
#include "client/wire.h"
#include "client/worker/executor.h"
#include "client/worker/fleet.h"

namespace muster {
namespace {

using client::TaskPtr;

// Asks handlers to stop when their time is up.
class Alarms {
 public:
  using Key = std::pair<MonoTime, AttemptId>;

  void Set(const Key& key, const std::stop_source& stop) {
    const std::scoped_lock lock(mutex_);
    alarms_.emplace(key, stop);
    if (key.first < wakes_at_) {
      wakes_at_ = key.first;
      changed_.notify_one();
    }
  }

  // Returns whether it had gone off.
  bool Clear(const Key& key) {
    const std::scoped_lock lock(mutex_);
    return alarms_.erase(key) == 0;
  }

 private:
  void Run(const std::stop_token& closing) {
    std::unique_lock lock(mutex_);
    while (!closing.stop_requested()) {
      while (!alarms_.empty() && alarms_.begin()->first.first <= MonoNow()) {
        alarms_.extract(alarms_.begin()).mapped().request_stop();
      }
      const MonoTime next = wakes_at_ =
          alarms_.empty() ? MonoNow() + std::chrono::hours(1) : alarms_.begin()->first.first;
      changed_.wait_until(lock, closing, next, [&] { return wakes_at_ != next; });
    }
  }

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, std::stop_source> alarms_;
  MonoTime wakes_at_;
  std::jthread thread_{[this](const std::stop_token& closing) { Run(closing); }};
};

std::optional<GangMember> MemberOf(const client::Task& task) {
  const v1::Rendezvous& gang = task.kind->gang;
  if (gang.peers().empty()) return std::nullopt;
  return GangMember{.rank = task.rank,
                    .peers = {gang.peers().begin(), gang.peers().end()},
                    .port = static_cast<std::uint16_t>(gang.port())};
}

class HandlerExecutor final : public client::Executor {
 public:
  explicit HandlerExecutor(std::map<std::string, Handler> handlers)
      : handlers_(std::move(handlers)) {}

  void Describe(v1::Hello& hello) const override {
    for (const auto& [name, handler] : handlers_) hello.add_handlers(name);
  }

  std::optional<v1::Report> Run(const TaskPtr& task, const Deliver& /*deliver*/) override {
    const MonoTime began = MonoNow();
    const Duration limit = FromMillis(task->kind->spec.time_limit_ms());
    const Alarms::Key alarm(began + limit, task->attempt);
    if (limit > Duration(0)) alarms_.Set(alarm, task->stop);
    std::expected<std::string, std::string> answer = Call(*task);
    const bool timed_out = limit > Duration(0) && alarms_.Clear(alarm);

    v1::Report report;
    report.set_attempt(Number(task->attempt));
    v1::Outcome& outcome = *report.mutable_outcome();
    outcome.set_run_us((MonoNow() - began).count());
    if (timed_out) {
      outcome.set_reason(v1::REASON_TIMEOUT);
      outcome.set_message("ran past its time limit of " + FormatDuration(limit));
    } else if (task->stop.stop_requested()) {
      report.set_stopped(true);
    } else if (!answer) {
      outcome.set_reason(v1::REASON_EXIT);
      outcome.set_message(client::ToMessageText(answer.error()));
    } else if (!answer->empty()) {
      outcome.set_result(*std::move(answer));
    }
    return report;
  }

 private:
  [[nodiscard]] std::expected<std::string, std::string> Call(const client::Task& task) const {
    try {
      auto answer = handlers_.at(task.kind->spec.handler())(
          {.payload = task.input ? std::string_view(*task.input) : "",
           .job = task.job,
           .task = task.number,
           .attempt = task.start,
           .stop = task.stop.get_token(),
           .gpus = task.cards,
           .gang = MemberOf(task)});
      if (!answer || answer->size() <= kMaxResultBytes) return answer;
      return std::unexpected(
          fmt::format("the result has {} bytes, and the limit is {}; return a reference to it",
                      answer->size(), kMaxResultBytes));
    } catch (const std::exception& error) {
      return std::unexpected(error.what());
    } catch (...) {
      return std::unexpected("the handler threw something that is not a std::exception");
    }
  }

  const std::map<std::string, Handler> handlers_;
  Alarms alarms_;
};

}  // namespace

Result<std::unique_ptr<Worker>> MakeHandlerWorker(WorkerOptions options,
                                                  std::map<std::string, Handler> handlers) {
  for (const auto& [name, handler] : handlers) {
    if (!IsUtf8(name))
      return Fail(Code::kInvalid, "the handler's name {} is not UTF-8", Printable(name));
  }
  return client::MakeFromTemplate(
      std::move(options),
      [served = std::move(handlers)](const WorkerOptions& complete,
                                     const v1::WorkerTemplate& /*made_from*/) mutable {
        return client::MakeWorker(complete, std::make_unique<HandlerExecutor>(std::move(served)));
      });
}

}  // namespace muster
