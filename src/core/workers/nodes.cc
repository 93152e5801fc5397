#include "core/workers/nodes.h"

#include <ranges>

namespace muster::core {
namespace {

// Past this many that have room but not for the task, the best fit stands.
constexpr int kMostWorkersTried = 64;

Crew CrewOf(const Worker& worker) { return {worker.kind.fleet, worker.kind.target}; }

const Worker* FirstFit(auto&& nodes, const Worker& best_fit, const Shape& task) {
  const Crew crew = CrewOf(best_fit);
  int tried = 0;
  for (const auto& [rank, node] : nodes) {
    if (node == best_fit.node) break;
    for (const auto& [id, worker] : node->with_room.at(crew)) {
      if (Suits(worker->kind, task) && worker->OpenRoom().Fits(task)) return worker;
      if (++tried == kMostWorkersTried) return nullptr;
    }
  }
  return nullptr;
}

}  // namespace

Node& Nodes::Enter(const std::string& name) {
  const auto [entry, is_new] = nodes_.try_emplace(name);
  Node& node = entry->second;
  if (is_new) {
    node.name = name;
    node.number = next_number_++;
  }
  File(node, false);
  ++node.workers;
  File(node, true);
  return node;
}

void Nodes::Leave(Node& node) {
  File(node, false);
  --node.workers;
  File(node, true);
  if (node.workers == 0) nodes_.erase(nodes_.find(node.name));
}

void Nodes::Update(Worker& worker, bool is_present) {
  Node& node = *worker.node;
  const std::int64_t used =
      is_present ? worker.kind.capacity.cpu_millis - worker.free.cpu_millis : 0;
  const bool has_room = is_present && worker.TakesWork() && worker.free.cpu_millis > 0;
  if (used == worker.used_on_node && has_room == worker.has_room_on_node) return;
  File(node, false);
  node.used_cpu_millis += used - std::exchange(worker.used_on_node, used);
  if (std::exchange(worker.has_room_on_node, has_room) != has_room) {
    const auto crew = node.with_room.try_emplace(CrewOf(worker)).first;
    if (has_room) {
      crew->second.emplace(worker.id, &worker);
    } else {
      crew->second.erase(worker.id);
    }
    if (crew->second.empty()) node.with_room.erase(crew);
  }
  File(node, true);
}

void Nodes::File(const Node& node, bool filed) {
  for (const auto& [crew, workers] : node.with_room) {
    const auto order = orders_.try_emplace(crew).first;
    if (filed) {
      order->second.emplace(node.rank(), &node);
    } else {
      order->second.erase(node.rank());
    }
    if (order->second.empty()) orders_.erase(order);
  }
}

Seat Nodes::Choose(const Worker& best_fit, Seat seat, const Shape& task,
                   Scheduling scheduling) const {
  const auto order = orders_.find(CrewOf(best_fit));
  if (order == orders_.end()) return seat;
  const Worker* worker = scheduling == Scheduling::kPacked
                             ? FirstFit(order->second | std::views::reverse, best_fit, task)
                             : FirstFit(order->second, best_fit, task);
  if (worker == nullptr) return seat;
  return {.worker = worker->id, .shape = seat.shape, .cards = worker->OpenRoom().Take(task)};
}

}  // namespace muster::core
