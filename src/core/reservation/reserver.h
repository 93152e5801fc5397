#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/reservation/forecast.h"
#include "core/workers/roster.h"

namespace muster::core {

struct Reservation {
  JobId job{};
  TaskIndex group = 0;
  ShapeId shape{};
  MonoTime since;
  Forecast plan;
};

// Keeps smaller tasks from taking, for ever, the room that a larger one needs. The most deserving
// task or gang that is blocked gets the partition's one reservation: room is held where it could
// start soonest, and others may use that only if their time limits end by then.
//
// It rides along with each walk of the ready tasks. Nothing of it is stored.
class Reserver {
 public:
  Reserver(const Config& config, const Now& now, const Shapes& shapes, const Tree& tree,
           JobBook& jobs, Roster& roster)
      : config_(config), now_(now), shapes_(shapes), tree_(tree), jobs_(jobs), roster_(roster) {}

  void BeginWalk();
  // Whether it wants to be told of a task of this shape, which has no room.
  [[nodiscard]] bool AsksAbout(ShapeId shape) const;
  [[nodiscard]] Access AccessOf(const Contender& task) const;
  // The planned seats, if these are for the holder and have come free.
  [[nodiscard]] std::optional<Seats> PlannedSeats(const Contender& task) const;
  void OnBlocked(const Contender& task);
  void OnStarting(const Contender& task);
  // Returns whether room was let go that the walk had passed by.
  bool EndWalk();

  // How soon it needs another walk.
  [[nodiscard]] std::optional<Duration> TimeToNextLook() const;
  [[nodiscard]] const std::optional<Reservation>& reservation() const { return reservation_; }

 private:
  [[nodiscard]] bool IsHolder(const Contender& task) const;
  [[nodiscard]] bool Stands() const;
  [[nodiscard]] bool IsBroken() const;
  [[nodiscard]] bool Displaces(const Contender& task) const;
  [[nodiscard]] bool IsRipe(const Contender& task);
  void StopSeeking();
  std::optional<Forecast> Plan(const Job& job, ShapeId shape, std::optional<Duration> patience);
  void Replace(std::optional<Reservation> next);

  const Config& config_;
  const Now& now_;
  const Shapes& shapes_;
  const Tree& tree_;
  JobBook& jobs_;
  Roster& roster_;

  std::optional<Reservation> reservation_;
  MonoTime next_review_;
  std::uint64_t reviewed_changes_ = 0;  // Of the roster.
  std::int64_t visits_ = 0;             // By forecasts, since `visits_since_`.
  MonoTime visits_since_;

  // Of the present walk. It seeks until it has met the task that is to hold the reservation.
  bool is_seeking_ = false;
  bool has_let_go_ = false;
  int heads_left_ = 0;
  std::vector<ShapeId> passed_;  // More deserving and blocked, but not for long enough.
  MonoTime next_look_ = MonoTime::max();
};

}  // namespace muster::core
