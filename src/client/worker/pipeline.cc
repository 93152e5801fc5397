#include "client/worker/pipeline.h"

#include <system_error>

#include "base/clock.h"
#include "base/random.h"

namespace muster::client {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPatienceWhenStopping = 3s;
constexpr Duration kRightOfWay = 100us;

v1::Hello Introduce(const WorkerOptions& options, const Executor& executor) {
  v1::Hello hello;
  hello.set_name(options.name);
  hello.set_node(options.node);
  hello.set_size(options.size);
  hello.set_generation(options.generation);
  hello.set_deployment(options.deployment);
  hello.set_version(options.version);
  hello.set_address(options.address);
  hello.set_fleet(options.fleet);
  hello.set_incarnation(RandomNumber() | 1);
  v1::Resources& capacity = *hello.mutable_capacity();
  capacity.set_cpu_millis(options.cpu_millis.value_or(0));
  capacity.set_memory_bytes(options.memory_bytes.value_or(0));
  capacity.set_gpu_millis(options.gpus.value_or(0) * kWholeGpu);
  capacity.mutable_named()->insert(options.resources.begin(), options.resources.end());
  hello.mutable_labels()->insert(options.labels.begin(), options.labels.end());
  executor.Describe(hello);
  return hello;
}

}  // namespace

Pipeline::Pipeline(const WorkerOptions& options, std::unique_ptr<Executor> executor)
    : owned_executor_(std::move(executor)),
      executor_(*owned_executor_),
      deliver_([this](v1::Report report) {
        With([&](Holdings& holdings) { holdings.OnFinished(std::move(report), MonoNow()); });
      }),
      holdings_(Introduce(options, executor_),
                {.fixed_prefetch = options.prefetch,
                 .needs_fetch = std::bind_front(&Executor::NeedsFetch, &executor_),
                 .most_fetching = options.fetch_width,
                 .most_reporting = 2 * options.report_width}) {}

Pipeline::~Pipeline() {
  With([&](Holdings& holdings) {
    holdings.AbandonAll();
    closing_ = true;
  });
  can_run_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  // A thread of the executor's may be about to hand it a task, and so reads `executor_` meanwhile.
  owned_executor_.reset();
}

void Pipeline::Receive(v1::ServerMessage& message) {
  Contact contact;
  With([&](Holdings& holdings) {
    holdings.Receive(message);
    contact = holdings.contact();
    awaits_report_ = !message.assignments().empty() && holdings.IsAboutToReport(MonoNow());
  });
  executor_.OnContact(contact);
  // As soon as the next read begins gRPC writes a window update, which would hold up the report.
  std::unique_lock lock(mutex_);
  has_written_.wait_for(lock, kRightOfWay, [&] { return !awaits_report_; });
}

void Pipeline::Drain() {
  With([](Holdings& holdings) { holdings.Leave(); });
}

void Pipeline::Stop() {
  With([&](Holdings& holdings) {
    holdings.StopAll();
    stopping_ = true;
  });
}

// Runners wake one at a time, each calling the next if there is more to start. A burst of quick
// tasks then costs few wake-ups. Returns whether an idle runner should be woken.
bool Pipeline::ClaimRunner(MonoTime now) {
  if (runner_coming_ || !holdings_.CanStart(now)) return false;
  runner_coming_ = true;
  if (idle_runners_ > 0) return true;
  try {
    threads_.emplace_back([this] { RunTasks(); });
  } catch (const std::system_error&) {
    runner_coming_ = false;  // Out of threads: the task waits for a runner, or the next try.
  }
  return false;
}

// Waking a thread while holding the lock would only make it block again.
void Pipeline::WakeAndUnlock(std::unique_lock<std::mutex>& lock) {
  const MonoTime now = MonoNow();
  if (stopping_ && !holdings_.is_running_any()) {
    // Output takes as long as it takes, provided that the server keeps answering.
    const MonoTime soon = now + kPatienceWhenStopping;
    give_up_at_ = holdings_.is_reporting_any() && holdings_.connected()
                      ? std::max(soon, holdings_.lease_ends_at())
                      : std::min(soon, give_up_at_);
  }
  std::vector<TaskPtr> to_fetch;
  while (holdings_.CanFetch()) to_fetch.push_back(holdings_.BeginFetch());
  const bool run = ClaimRunner(now);
  const bool send = sender_wakes_at_ > now && (holdings_.NextMessageAt(now) < sender_wakes_at_ ||
                                               !holdings_.connected() || holdings_.leaving());
  if (send) sender_wakes_at_ = MonoTime::min();
  lock.unlock();
  if (run) can_run_.notify_one();
  if (send) can_send_.notify_one();
  for (const TaskPtr& task : to_fetch) Fetch(task);
}

void Pipeline::Fetch(const TaskPtr& task) {
  const auto fetched = [this, task](std::optional<v1::Outcome> failure) {
    With([&](Holdings& holdings) { holdings.OnFetched(*task, std::move(failure), MonoNow()); });
  };
  const auto waits = [this, task] {
    With([&](Holdings& holdings) { holdings.OnFetchWaits(*task); });
  };
  executor_.Fetch(task, fetched, waits);
}

void Pipeline::RunTasks() {
  std::unique_lock lock(mutex_);
  runner_coming_ = false;
  while (!closing_) {
    const MonoTime now = MonoNow();
    if (!holdings_.CanStart(now)) {
      // With nothing to run it reports for itself, which spares the sender's wake-up.
      if (WriteIfDue(lock, now)) continue;
      // It counts as idle before it lets go of the lock, or a needless thread might be made.
      ++idle_runners_;
      WakeAndUnlock(lock);
      lock.lock();
      can_run_.wait(lock, [&] { return closing_ || runner_coming_; });
      --idle_runners_;
      runner_coming_ = false;
      continue;
    }
    const TaskPtr task = holdings_.Start(now);
    WakeAndUnlock(lock);
    std::optional<v1::Report> report = executor_.Run(task, deliver_);
    lock.lock();
    if (report) {
      holdings_.OnFinished(*std::move(report), MonoNow());
    } else {
      holdings_.OnExited(task->attempt, MonoNow());
    }
  }
}

void Pipeline::SleepAsSender(std::unique_lock<std::mutex>& lock, MonoTime until) {
  sender_wakes_at_ = std::min(until, give_up_at_);
  can_send_.wait_until(lock, MonoTime(sender_wakes_at_));
  sender_wakes_at_ = MonoTime::min();
}

bool Pipeline::WriteIfDue(std::unique_lock<std::mutex>& lock, MonoTime now) {
  if (write_ == nullptr || is_writing_ || !holdings_.connected()) return false;
  if (holdings_.NextMessageAt(now) > now) return false;
  const Write& write = *write_;
  const auto message = holdings_.TakeMessage(now);
  is_writing_ = true;
  lock.unlock();
  write(*message);
  lock.lock();
  is_writing_ = false;
  if (std::exchange(awaits_report_, false)) has_written_.notify_one();
  if (write_ == nullptr) can_send_.notify_one();
  return true;
}

void Pipeline::Send(const Write& write, const std::function<void()>& cancel) {
  std::unique_lock lock(mutex_);
  write_ = &write;
  for (MonoTime now = MonoNow(); holdings_.connected() && now < give_up_at_; now = MonoNow()) {
    const MonoTime overdue = holdings_.StreamOverdueAt();
    if (overdue <= now) break;
    if (WriteIfDue(lock, now)) continue;
    // A runner that is writing wakes this afterwards, if more is due.
    SleepAsSender(lock, std::min(is_writing_ ? now + 1s : holdings_.NextMessageAt(now), overdue));
  }
  write_ = nullptr;
  lock.unlock();
  cancel();
  lock.lock();
  can_send_.wait(lock, [&] { return !is_writing_; });
}

bool Pipeline::Rest(Duration duration) {
  std::unique_lock lock(mutex_);
  for (const MonoTime end = MonoNow() + duration;; SleepAsSender(lock, end)) {
    const MonoTime now = MonoNow();
    if (now >= give_up_at_ || (holdings_.leaving() && holdings_.empty())) return false;
    if (now >= end) return true;
  }
}

}  // namespace muster::client
