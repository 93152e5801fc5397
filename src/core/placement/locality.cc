#include "core/placement/locality.h"

#include <algorithm>

#include "core/tally.h"

namespace muster::core {
namespace {

constexpr std::size_t kBlobsPerGeneration = 100'000;
constexpr std::size_t kWorkersPerBlob = 32;

}  // namespace

void Locality::Note(WorkerId worker, BlobKey key) {
  if (recent_.size() >= kBlobsPerGeneration) older_ = std::exchange(recent_, {});
  Workers& workers = recent_[key];
  if (auto earlier = older_.extract(key)) workers = std::move(earlier.mapped());
  workers.erase(std::ranges::remove(workers, worker).begin(), workers.end());
  if (workers.size() == kWorkersPerBlob) workers.erase(workers.begin());
  workers.push_back(worker);
}

std::vector<Locality::Holder> Locality::HoldersOf(const Footprint& footprint) const {
  Tally<WorkerId> held;
  for (const Input& input : footprint) {
    const auto& generation = recent_.contains(input.key) ? recent_ : older_;
    const auto workers = generation.find(input.key);
    if (workers == generation.end()) continue;
    for (const WorkerId worker : workers->second) held[worker] += input.bytes;
  }
  std::vector<Holder> holders;
  holders.reserve(held.size());
  for (const auto& [worker, bytes] : held) holders.push_back({.worker = worker, .bytes = bytes});
  std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
  return holders;
}

}  // namespace muster::core
