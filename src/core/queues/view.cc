// The tree, for people.
#include <algorithm>

#include "core/queues/tree.h"

namespace muster::core {
namespace {

QueueCounts Describe(const Queue& queue, std::vector<QueueView>& views) {
  const std::size_t place = views.size();
  Resources used = queue.load.used.resources;
  used -= queue.load.claimed;
  views.push_back({.config = queue.config,
                   .draining = queue.draining,
                   .guaranteed = queue.guaranteed,
                   .used = std::move(used),
                   .weight_millis = queue.weight_millis});
  std::vector<const Queue*> children;
  for (const auto& [id, child] : queue.children) children.push_back(child);
  std::ranges::sort(children, {}, &Queue::path);

  QueueCounts counts = queue.leaf != nullptr ? Tree::CountsOf(*queue.leaf) : QueueCounts();
  if (queue.leaf != nullptr) {
    for (const auto& [name, jobs] : queue.leaf->deployments) views[place].deployments[name];
  }
  for (const Queue* child : children) {
    const std::size_t below = views.size();
    counts += Describe(*child, views);
    views[place].deployments.insert(views[below].deployments.begin(),
                                    views[below].deployments.end());
  }
  return views[place].counts = counts;
}

}  // namespace

QueueCounts Tree::CountsOf(const Leaf& leaf) {
  std::int64_t prefetched = 0;
  for (const auto& [kind, count] : leaf.prefetched) prefetched += count;
  return {.jobs = leaf.jobs - std::ssize(leaf.parking) + leaf.record.parked_jobs,
          .running = leaf.attempts - prefetched,
          .prefetched = prefetched,
          .queued = leaf.ready,
          .waiting = leaf.arrivals()};
}

QueueCounts Tree::CountsBelow(const Queue& queue) {
  QueueCounts counts = queue.leaf != nullptr ? CountsOf(*queue.leaf) : QueueCounts();
  for (const auto& [id, child] : queue.children) counts += CountsBelow(*child);
  return counts;
}

TreeView Tree::View() const {
  TreeView view{.capacity = capacity_};
  Describe(root(), view.queues);
  return view;
}

}  // namespace muster::core
