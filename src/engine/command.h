#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "engine/partition.h"

namespace muster::engine {

// Something to do to a partition, and an answer to give once that is durable.
class Command {
 public:
  virtual ~Command() = default;
  virtual void Apply(Partition& partition) = 0;
  // Called exactly once, and must not block. After a failure the command may or may not have had
  // its effect.
  virtual void Release(const Result<>& committed) = 0;

  // Set for new work, which waits behind everything else and is refused when too much is waiting.
  std::optional<std::size_t> new_work_bytes;
};

using CommandPtr = std::unique_ptr<Command>;

// `apply` takes the Partition and returns a Result, which `answer` is later given.
template <typename Function, typename Answer>
CommandPtr MakeCommand(Function apply, Answer answer,
                       std::optional<std::size_t> new_work_bytes = std::nullopt) {
  using Value = std::invoke_result_t<Function, Partition&>;
  class Closure final : public Command {
   public:
    Closure(Function apply, Answer answer) : apply_(std::move(apply)), answer_(std::move(answer)) {}
    void Apply(Partition& partition) override { value_ = apply_(partition); }
    void Release(const Result<>& committed) override {
      answer_(committed ? std::move(value_) : Value(std::unexpect, committed.error()));
    }

   private:
    Function apply_;
    Answer answer_;
    Value value_{std::unexpect};
  };
  auto command = std::make_unique<Closure>(std::move(apply), std::move(answer));
  command->new_work_bytes = new_work_bytes;
  return command;
}

}  // namespace muster::engine
