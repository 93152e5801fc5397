#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/ids.h"
#include "base/resources.h"
#include "muster/v1/work.pb.h"

namespace muster::client {

// What the tasks of one assignment share, or of several.
struct TaskKind {
  v1::TaskSpec spec;
  Resources resources;
  v1::Rendezvous gang;  // It has no peers unless they are members of one.
};

// An attempt, as the worker that holds it sees it.
struct Task {
  AttemptId attempt{};
  std::shared_ptr<const TaskKind> kind;
  std::uint64_t job = 0;
  std::uint64_t number = 0;
  std::uint32_t start = 1;
  std::optional<std::string> input;
  std::vector<std::uint32_t> cards;
  std::uint32_t rank = 0;

  std::any fetched;  // Whatever the fetch stage leaves for the run stage.
  std::stop_source stop;
  // The attempt is no longer this worker's, so nobody wants its outcome. `stop` is set too.
  std::stop_source abandon;
};

using TaskPtr = std::shared_ptr<Task>;

inline bool HasOutputs(const v1::TaskSpec& spec) {
  return spec.has_actions() || !spec.command().fetch().empty();
}
inline bool HasInputs(const v1::TaskSpec& spec) {
  return spec.has_actions() || !spec.command().upload().empty();
}

}  // namespace muster::client
