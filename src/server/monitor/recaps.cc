#include "server/monitor/recaps.h"

#include <algorithm>

namespace muster::server {
namespace {

constexpr std::size_t kMostSlots = 32;

Result<> CatchUp(Recap& recap, store::Store& store, const core::JobView& view) {
  const core::JobRecord& job = view.record;
  recap.NoteRunning(view);
  if (recap.events() >= job.events) return {};
  return store.VisitEvents(job.id, recap.events(),
                           [&](std::uint64_t ordinal, core::TaskEvent& event) {
                             recap.Add(event);
                             return ordinal + 1 < job.events;
                           });
}

}  // namespace

std::shared_ptr<Recaps::Slot> Recaps::SlotOf(const core::JobRecord& job) {
  const std::scoped_lock lock(mutex_);
  const auto slot = std::ranges::find(slots_, job.id, &Slot::job);
  if (slot == slots_.end()) {
    slots_.push_front(std::make_shared<Slot>(job));
  } else {
    slots_.splice(slots_.begin(), slots_, slot);
  }
  if (slots_.size() > kMostSlots) slots_.pop_back();
  return slots_.front();
}

Result<Recap> Recaps::Of(store::Store& store, const core::JobView& view) {
  const std::shared_ptr<Slot> slot = SlotOf(view.record);
  const std::scoped_lock lock(slot->mutex);
  MUSTER_TRY(CatchUp(slot->recap, store, view));
  return slot->recap;
}

Result<std::optional<TaskIndex>> Recaps::NextFailed(store::Store& store, const core::JobView& view,
                                                    TaskIndex from) {
  const std::shared_ptr<Slot> slot = SlotOf(view.record);
  const std::scoped_lock lock(slot->mutex);
  MUSTER_TRY(CatchUp(slot->recap, store, view));
  return slot->recap.NextFailed(from);
}

}  // namespace muster::server
