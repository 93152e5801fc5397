#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "core/commands.h"
#include "muster/v1/jobs.pb.h"

namespace muster::server {

// A job's events, boiled down to a size that does not depend on their number.
class Recap {
 public:
  explicit Recap(WallTime submitted_at = {}) : timeline_{.start = submitted_at} {}

  // In order.
  void Add(const core::TaskEvent& event);
  [[nodiscard]] std::uint64_t events() const { return events_; }

  // `view` supplies the attempts that have not ended. `first_task` is the number of task 0.
  [[nodiscard]] v1::JobSummary Summarize(const core::JobView& view, std::uint32_t first_task,
                                         WallTime now) const;

  struct Start {
    WallTime at;
    std::string worker;
  };
  [[nodiscard]] std::optional<Start> FirstStart(const core::JobView& view) const;
  // The first from `task` on that stands failed.
  [[nodiscard]] std::optional<TaskIndex> NextFailed(TaskIndex task) const;
  // The latest events in which an attempt or a task failed.
  [[nodiscard]] const std::deque<core::TaskEvent>& setbacks() const { return setbacks_; }

 private:
  struct Slice {
    std::uint32_t succeeded = 0;
    std::uint32_t failed = 0;
    std::uint32_t cancelled = 0;
    std::uint32_t retried = 0;
    double busy_micros = 0;
  };
  // Its slices double in width whenever they would not reach far enough.
  struct Timeline {
    WallTime start;
    Duration width = std::chrono::milliseconds(10);
    std::array<Slice, 128> slices{};

    std::size_t IndexOf(WallTime time);
    void AddBusy(WallTime from, WallTime to);
  };
  using Cause = std::tuple<core::Reason, std::optional<std::int32_t>, std::int32_t>;
  struct Failure {
    std::string message;
    core::TaskSet tasks;
  };

  void AddSetback(const core::TaskEvent& event);

  std::uint64_t events_ = 0;
  Timeline timeline_;
  std::map<Cause, Failure> failures_;  // By reason, exit code and signal.
  std::optional<Start> first_start_;
  std::deque<core::TaskEvent> setbacks_;
};

}  // namespace muster::server
