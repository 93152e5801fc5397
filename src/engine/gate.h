#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "engine/command.h"

namespace muster::engine {

// The world outside a partition. It hears only of what is durable, in order, one call at a time.
class Outside {
 public:
  virtual ~Outside() = default;
  // Before its workers' messages are answered: send its orders.
  virtual void Dispatch(const store::Writes& writes) = 0;
  // After all its commands are: tell those who watch its jobs.
  virtual void Publish(const store::Writes& writes) = 0;
  // The core is gone, and with it what it knew of streams. They must all be ended.
  virtual void Reset(const Error& cause) = 0;
  // A load after a Reset has worked, or failed.
  virtual void Reloaded(const Result<>& outcome) = 0;
};

struct Batch {
  std::uint64_t number = 0;
  store::Epoch epoch{};
  store::Writes writes;
  Result<> sealed;  // If not, its commit fails.
  std::vector<CommandPtr> commands;
};

// The rule that nothing leaves before it is durable, as a state machine with no threads of its own.
// One batch commits while the next fills:
//
//   Apply... -> Seal -> Commit -> Release -> Finish
//
// Commit and Release touch no state here, so they may run on another thread while Apply goes on.
// After a commit that succeeded, so may Finish and the next Seal.
class Gate {
 public:
  Gate(store::Store& store, const core::Config& config, Outside& outside)
      : store_(store), config_(config), outside_(outside) {}

  Result<> Load(Now now);
  // With no command unanswered. Only Load may follow.
  void Unload();
  void Apply(CommandPtr command, Now now);
  // The filling batch should take no more new work.
  [[nodiscard]] bool IsFull() const;
  // The store is idle, and there is enough to keep it busy while the rest is applied.
  [[nodiscard]] bool IsWorthSealing() const;

  // When to call Seal. Never, while a batch is out.
  [[nodiscard]] MonoTime NextSeal() const;
  // While there is no partition this tries to reload it instead, and gives nothing.
  std::optional<Batch> Seal(Now now);
  [[nodiscard]] Result<> Commit(const Batch& batch) const;
  void Release(Batch& batch, const Result<>& committed) const;
  void Finish(const Result<>& committed, Now now);

  // Null between a failed commit and the reload.
  Partition* partition() { return partition_.get(); }

 private:
  void Discard(const Error& cause, Now now);
  void BackOff(const Error& cause, Now now);

  store::Store& store_;
  const core::Config config_;
  Outside& outside_;

  std::unique_ptr<Partition> partition_;
  std::vector<CommandPtr> filling_;
  std::size_t filling_bytes_ = 0;
  std::optional<std::uint64_t> committing_;
  MonoTime next_seal_;
  Error fault_;  // Why there is no partition.
  MonoTime faulted_at_;
  Duration backoff_{0};
};

}  // namespace muster::engine
