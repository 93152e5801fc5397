#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/workers/worker.h"

// Seats for all the members of a gang, or none: in the room that is free now, that will be, or that
// an empty pool would have.
namespace muster::core {

struct Offer {
  const Worker* worker = nullptr;
  Room room;  // The same in every offer of one worker.
};
// The workers that suit a member, best first.
using OffersFor = std::function<std::vector<Offer>(ShapeId member)>;

// Members with the fewest offers choose first, and each takes the first that still has room. That
// is exact if the members are alike. Otherwise it may miss a seating that needs a better puzzler.
std::optional<Seats> SeatAll(const Shapes& shapes, ShapeId gang, const OffersFor& offers_for);

// The same workers again, if each has the room and the rules still hold. The cards are chosen anew.
std::optional<Seats> Reseat(const Shapes& shapes, const GangRules& rules, Seats seats,
                            const std::function<Offer(WorkerId)>& offer_of);

// The value of the label that a gang's workers must share: empty if there is no such rule, and
// nothing if this worker lacks the label.
std::optional<std::string_view> SideOf(const WorkerKind& kind, const GangRules& rules);

}  // namespace muster::core
