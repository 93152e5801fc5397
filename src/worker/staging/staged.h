#pragma once

#include <memory>
#include <optional>

#include "blobs/tree.h"
#include "client/worker/task.h"
#include "worker/staging/site.h"

namespace muster::staging {

// What the fetch stage leaves in a task.
struct Staged {
  std::unique_ptr<TaskDirectory> directory;
  std::optional<v1::Action> action;  // None for a plain command.
  re::Command command;               // The action's.
  WallTime fetch_began;
  WallTime fetch_ended;
};
using StagedPtr = std::shared_ptr<Staged>;

// Null for a task that needed no fetch.
inline Staged* StagedOf(const client::Task& task) {
  const auto* staged = std::any_cast<StagedPtr>(&task.fetched);
  return staged == nullptr ? nullptr : staged->get();
}

}  // namespace muster::staging
