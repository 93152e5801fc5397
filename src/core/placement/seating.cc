#include "core/placement/seating.h"

#include <algorithm>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

namespace muster::core {
namespace {

// Members that are alike, and the offers open to them.
struct Party {
  Shape::Members members;
  std::size_t first_rank = 0;
  std::vector<Offer> offers;
  absl::flat_hash_map<std::string_view, std::vector<const Offer*>> by_side;
};

bool SeatOnSide(const Shapes& shapes, const GangRules& rules, std::span<const Party> parties,
                std::string_view side, Seats& seats) {
  absl::flat_hash_map<WorkerId, Room> rooms;
  absl::flat_hash_set<std::string_view> nodes;
  for (const Party& party : parties) {
    const auto offers = party.by_side.find(side);
    if (offers == party.by_side.end()) return false;
    const Shape& task = shapes[party.members.shape];
    std::uint32_t seated = 0;
    for (const Offer* offer : offers->second) {
      const Worker& worker = *offer->worker;
      Room& room = rooms.try_emplace(worker.id, offer->room).first->second;
      while (seated < party.members.count && room.Fits(task) &&
             (!rules.spread || nodes.insert(worker.profile->node).second)) {
        seats[party.first_rank + seated++] = {
            .worker = worker.id, .shape = party.members.shape, .cards = room.Take(task)};
      }
      if (seated == party.members.count) break;
    }
    if (seated < party.members.count) return false;
  }
  return true;
}

}  // namespace

std::optional<std::string_view> SideOf(const WorkerKind& kind, const GangRules& rules) {
  if (rules.same.empty()) return "";
  const auto label = kind.labels.find(rules.same);
  if (label == kind.labels.end()) return std::nullopt;
  return label->second;
}

std::optional<Seats> SeatAll(const Shapes& shapes, ShapeId gang, const OffersFor& offers_for) {
  const GangRules& rules = shapes[gang].rules;
  std::vector<Party> parties;
  std::size_t ranks = 0;
  for (const Shape::Members& members : MembersOf(shapes, gang)) {
    parties.push_back(
        {.members = members, .first_rank = ranks, .offers = offers_for(members.shape)});
    if (parties.back().offers.empty()) return std::nullopt;
    ranks += members.count;
  }
  std::ranges::stable_sort(parties, [&](const Party& one, const Party& other) {
    if (one.offers.size() != other.offers.size()) return one.offers.size() < other.offers.size();
    const Shape& ours = shapes[one.members.shape];
    const Shape& theirs = shapes[other.members.shape];
    return std::tie(ours.constraints.exclusive, ours.resources) >
           std::tie(theirs.constraints.exclusive, theirs.resources);
  });

  std::vector<std::string_view> sides;  // In the order of the first party's offers.
  for (Party& party : parties) {
    for (const Offer& offer : party.offers) {
      const std::optional<std::string_view> side = SideOf(offer.worker->kind, rules);
      if (!side) continue;
      std::vector<const Offer*>& offers = party.by_side[*side];
      if (offers.empty() && &party == &parties.front()) sides.push_back(*side);
      offers.push_back(&offer);
    }
  }
  Seats seats(ranks);
  for (const std::string_view side : sides) {
    if (SeatOnSide(shapes, rules, parties, side, seats)) return seats;
  }
  return std::nullopt;
}

std::optional<Seats> Reseat(const Shapes& shapes, const GangRules& rules, Seats seats,
                            const std::function<Offer(WorkerId)>& offer_of) {
  absl::flat_hash_map<WorkerId, Offer> offers;
  absl::flat_hash_set<std::string_view> nodes;
  const auto side = SideOf(offer_of(seats.front().worker).worker->kind, rules);
  for (Seat& seat : seats) {
    const auto [entry, is_new] = offers.try_emplace(seat.worker);
    if (is_new) entry->second = offer_of(seat.worker);
    auto& [worker, room] = entry->second;
    if (!room.Fits(shapes[seat.shape]) || !side || SideOf(worker->kind, rules) != side ||
        (rules.spread && !nodes.insert(worker->profile->node).second)) {
      return std::nullopt;
    }
    seat.cards = room.Take(shapes[seat.shape]);
  }
  return seats;
}

}  // namespace muster::core
