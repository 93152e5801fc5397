// The way from a leaf's arrival line, in memory or parked, to its ready queue and the lanes.
#include <algorithm>

#include "core/jobs/job_book.h"
#include "core/tally.h"

namespace muster::core {

void JobBook::Recount(Job& job, Group& group, Before before) {
  Leaf& leaf = *job.leaf;
  leaf.ready += std::int64_t{group.ready} - before.ready;
  leaf.arriving += std::int64_t{group.arriving()} - before.arriving;
  job.ready += group.ready - before.ready;
  job.arriving += group.arriving() - before.arriving;
  routes_.CountReady(job.RouteOf(group), std::int64_t{group.ready} - before.ready);

  if (before.ready > 0 && group.ready == 0) SetListed(job, group, false);
  if (before.ready > 0 && job.IsListed(group)) sorter_.Refile(job, group);
  if (before.ready == 0 && group.ready > 0) {
    // If it has other groups in the lanes, its listing is up to date.
    job.ready == group.ready ? SetListed(job, true) : SetListed(job, group, true);
    if (job.IsListed(group)) newcomers_.push_back(job.EntryOf(group));
  }
  if (group.arriving() != before.arriving) UpdateLine(job);
  if (group.ready < before.ready && leaf.CouldAdmit()) backed_up_.emplace(leaf.id, &leaf);
}

void JobBook::UpdateLine(const Job& job) {
  Leaf& leaf = *job.leaf;
  const bool in_line = job.record.phase == Phase::kLive && job.arriving > 0 && !job.held();
  // A start deadline needs its timer, a pin holds its version, and a build is about to grow, so
  // such jobs stay in memory.
  const bool untouched = job.arriving == job.record.tasks && !job.record.start_deadline &&
                         !job.record.routing.pinned && !job.record.build;
  SetMembership(leaf.line, job.rank(), in_line);
  SetMembership(leaf.parkable, job.rank(), in_line && untouched);
  if (in_line) backed_up_.emplace(leaf.id, &leaf);
}

bool JobBook::Admit() {
  bool admitted = false;
  for (auto entry = backed_up_.begin(); entry != backed_up_.end();) {
    Leaf& leaf = *entry->second;
    admitted |= Admit(leaf);
    entry = leaf.CouldAdmit() ? std::next(entry) : backed_up_.erase(entry);
  }
  return admitted;
}

bool JobBook::Admit(Leaf& leaf) {
  const std::int64_t was_ready = leaf.ready;
  while (leaf.ready < leaf.max_ready && !leaf.line.empty() && !leaf.NeedsParked()) {
    Job& job = jobs_.at(leaf.line.begin()->job);
    for (Group& group : job.groups) {
      const Before before(group);
      // A gang enters whole, even if that overfills the ready queue.
      const std::int64_t room = job.record.gang ? group.arriving() : leaf.max_ready - leaf.ready;
      group.ready += static_cast<std::uint32_t>(std::min<std::int64_t>(group.arriving(), room));
      Recount(job, group, before);
    }
    TouchCounts(job);
  }
  while (leaf.parkable.size() > 2 * config_.arrival_window) {
    Park(jobs_.at(leaf.parkable.rbegin()->job));
  }
  return leaf.ready > was_ready;
}

bool JobBook::MayGoStraightIn(const Job& job, const Leaf& leaf) {
  return !job.held() && leaf.line.empty() && leaf.record.parked_jobs == 0 &&
         leaf.ready + job.record.tasks <= leaf.max_ready;
}

void JobBook::Park(Job& job) {
  job.record.phase = Phase::kParked;
  job.leaf->parked_from = std::min(job.leaf->parked_from, job.rank());
  CountParked(job, +1);
}

void JobBook::Unpark(Job& job) {
  if (job.record.phase != Phase::kParked) return;
  job.record.phase = Phase::kLive;
  CountParked(job, -1);
}

void JobBook::CountParked(Job& job, std::int64_t sign) {
  Leaf& leaf = *job.leaf;
  leaf.record.parked_jobs += sign;
  leaf.record.parked_tasks += sign * job.arriving;
  leaf.arriving -= sign * job.arriving;
  SetMembership(leaf.parking, job.rank(), sign > 0);
  tree_.Touch(leaf);
  UpdateLine(job);
  Touch(job);
}

std::optional<ParkedQuery> JobBook::WantedParked() const {
  for (const auto& [id, leaf] : backed_up_) {
    if (leaf->ready < leaf->max_ready && leaf->NeedsParked()) {
      return ParkedQuery{
          .queue = leaf->record.name, .from = leaf->parked_from, .count = config_.arrival_window};
    }
  }
  return std::nullopt;
}

void JobBook::Unpark(const ParkedQuery& query, const std::vector<Rank>& found) {
  Leaf& leaf = tree_.LeafNamed(query.queue);
  leaf.parked_from = kLastRank;
  if (found.size() == query.count) {
    leaf.parked_from = found.back();
    TakeNext(leaf.parked_from.job);
  }
  // This takes in the jobs found, and also any that were parked too recently to be found.
  while (!leaf.parking.empty() && *leaf.parking.begin() < leaf.parked_from) {
    Unpark(jobs_.at(leaf.parking.begin()->job));
  }
}

}  // namespace muster::core
