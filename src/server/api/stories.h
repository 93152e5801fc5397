#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/commands.h"
#include "store/store.h"

namespace muster::server {

// All that has happened to one task, less handlers' results, which can be large.
struct Story {
  struct Attempt {
    AttemptId id{};
    std::uint32_t run = 1;
    std::string worker;
    std::string version;
    core::TaskState state = core::TaskState::kAssigned;
    core::Outcome outcome;
    WallTime started_at;
    WallTime finished_at;
  };
  core::TaskState state = core::TaskState::kWaiting;
  core::Outcome outcome;          // Once the state is final.
  std::vector<Attempt> attempts;  // The last may be assigned or running.
  std::uint32_t run = 1;
  std::size_t result_bytes = 0;
};

// Joins the core's view of some tasks with their events, as they stood when the view was taken.
Result<std::vector<Story>> ReadStories(store::Store& store, const core::JobView& view,
                                       core::TaskRange tasks);

}  // namespace muster::server
