#include "core/reservation/forecast.h"

#include <algorithm>

namespace muster::core {
namespace {

constexpr Duration kLongestGuess = std::chrono::days(30);

struct Ending {
  WallTime at;
  bool is_sure = true;
  const Resources* resources = nullptr;
  CardSet cards = 0;
};

// How a worker's room will grow.
struct Timeline {
  const Worker* worker = nullptr;
  std::vector<Ending> endings;  // In order.
};

// A worker's room at some time.
struct Prospect {
  Offer offer;
  bool is_sure = true;

  // A sure seat is best where the least stands idle meanwhile. A guessed one is best where the
  // least has still to end.
  [[nodiscard]] auto Cost() const {
    const std::int64_t idle = offer.worker->free.cpu_millis;
    return std::pair(!is_sure, is_sure ? idle : -idle);
  }
};

void Chart(const Worker& worker, const Shapes& shapes, const Outlook& outlook, Timeline& timeline) {
  timeline.worker = &worker;
  timeline.endings.clear();
  for (const auto& [id, attempt] : worker.attempts) {
    if (!attempt.status.has_slot) continue;  // It will be recalled.
    Ending ending{.at = std::max(attempt.EndsBy(), outlook.now),
                  .resources = &shapes[attempt.shape].resources,
                  .cards = attempt.cards};
    if (ending.at == WallTime::max()) {
      if (!outlook.patience) continue;
      const Duration more = std::max(outlook.now - attempt.since, *outlook.patience);
      ending.at = outlook.now + std::min(more, kLongestGuess);
      ending.is_sure = false;
    }
    timeline.endings.push_back(ending);
  }
  std::ranges::sort(timeline.endings, {},
                    [](const Ending& ending) { return std::pair(ending.at, !ending.is_sure); });
}

// Lets attempts end for as long as `goes_on` says.
Prospect Advance(const Timeline& timeline, const auto& goes_on) {
  const Worker& worker = *timeline.worker;
  Prospect prospect{.offer = {.worker = &worker, .room = worker.FreeRoom()}};
  Room& room = prospect.offer.room;
  room.free -= worker.claimed;
  std::size_t left = worker.attempts.size() - worker.prefetched.size();
  room.is_whole = left == 0 && worker.claimed == Resources();
  for (const Ending& ending : timeline.endings) {
    if (!goes_on(ending, room)) break;
    room.Release(*ending.resources, ending.cards);
    room.is_whole = --left == 0 && worker.claimed == Resources();
    prospect.is_sure &= ending.is_sure;
  }
  return prospect;
}

std::optional<Forecast> ForeseeTask(const WorkerIndex& index, const Shapes& shapes, ShapeId shape,
                                    const Outlook& outlook, std::int64_t& visits) {
  const Shape& task = shapes[shape];
  std::optional<Forecast> best;
  std::pair<bool, std::int64_t> best_cost;
  Timeline timeline;
  for (const Worker* worker : index.WorkersFor(shape)) {
    visits += 1 + std::ssize(worker->attempts);
    Chart(*worker, shapes, outlook, timeline);
    WallTime at = outlook.now;
    const Prospect prospect = Advance(timeline, [&](const Ending& ending, const Room& room) {
      if (room.Fits(task)) return false;
      at = ending.at;
      return true;
    });
    if (!prospect.offer.room.Fits(task)) continue;
    if (best && std::pair(best->at, best_cost) <= std::pair(at, prospect.Cost())) continue;
    best = {
        .seats = {{.worker = worker->id, .shape = shape}}, .at = at, .is_sure = prospect.is_sure};
    best_cost = prospect.Cost();
  }
  return best;
}

using Timelines = absl::flat_hash_map<ShapeId, std::vector<Timeline>>;  // By member.

std::optional<Forecast> SeatAt(WallTime at, const Timelines& timelines, const Shapes& shapes,
                               ShapeId gang) {
  absl::btree_set<WorkerId> guessed;
  std::optional<Seats> seats = SeatAll(shapes, gang, [&](ShapeId member) {
    std::vector<Prospect> prospects;
    for (const Timeline& timeline : timelines.at(member)) {
      Prospect prospect =
          Advance(timeline, [&](const Ending& ending, const Room&) { return ending.at <= at; });
      if (!prospect.offer.room.Fits(shapes[member])) continue;
      if (!prospect.is_sure) guessed.insert(timeline.worker->id);
      prospects.push_back(std::move(prospect));
    }
    std::ranges::stable_sort(prospects, {}, &Prospect::Cost);
    std::vector<Offer> offers;
    offers.reserve(prospects.size());
    for (Prospect& prospect : prospects) offers.push_back(std::move(prospect.offer));
    return offers;
  });
  if (!seats) return std::nullopt;
  const bool is_sure =
      std::ranges::none_of(*seats, [&](const Seat& seat) { return guessed.contains(seat.worker); });
  return Forecast{.seats = *std::move(seats), .at = at, .is_sure = is_sure};
}

// Room only grows, so the first time that seats everybody is found by bisection.
std::optional<Forecast> ForeseeGang(const WorkerIndex& index, const Shapes& shapes, ShapeId gang,
                                    const Outlook& outlook, std::int64_t& visits) {
  Timelines timelines;
  std::vector<WallTime> times = {outlook.now};
  std::int64_t size = 0;
  for (const Shape::Members& members : shapes[gang].members) {
    const auto [entry, is_new] = timelines.try_emplace(members.shape);
    if (!is_new) continue;
    for (const Worker* worker : index.WorkersFor(members.shape)) {
      Chart(*worker, shapes, outlook, entry->second.emplace_back());
      for (const Ending& ending : entry->second.back().endings) times.push_back(ending.at);
      size += 1 + std::ssize(worker->attempts);
    }
  }
  std::ranges::sort(times);
  times.erase(std::ranges::unique(times).begin(), times.end());

  std::optional<Forecast> soonest;
  for (std::size_t low = 0, high = times.size(); low < high; visits += size) {
    const std::size_t middle = (low + high) / 2;
    if (std::optional<Forecast> forecast = SeatAt(times[middle], timelines, shapes, gang)) {
      soonest = std::move(forecast);
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return soonest;
}

}  // namespace

std::optional<Forecast> Foresee(const WorkerIndex& index, const Shapes& shapes, ShapeId shape,
                                const Outlook& outlook, std::int64_t& visits) {
  return shapes[shape].is_gang() ? ForeseeGang(index, shapes, shape, outlook, visits)
                                 : ForeseeTask(index, shapes, shape, outlook, visits);
}

}  // namespace muster::core
