#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "core/changes.h"
#include "core/commands.h"
#include "core/config.h"
#include "core/queues/queue.h"
#include "core/timers.h"

namespace muster::core {

// The queues of a partition: what each holds, what it may hold, and whose turn it is.
//
// A change builds a whole new tree and hangs the old leaves on it. That costs nothing for each job,
// and leaves no way for a changed tree to differ from one that was loaded.
class Tree {
 public:
  using Queues = std::map<std::string, Queue, std::less<>>;  // By path.
  using Leaves = std::map<std::string, Leaf, std::less<>>;   // By the name of their record.

  Tree(const Config& config, const Now& now, const Shapes& shapes, const Owners& owners,
       TreeRecord record);

  // Structure (tree.cc).
  // `moves` gives new paths by leaf name. Attempts below `next_attempt` that move are shielded.
  void Replace(TreeRecord record, const std::map<std::string, std::string>& moves,
               AttemptId next_attempt);
  // Whether a job could be added at that path.
  [[nodiscard]] Result<> CheckOpen(std::string_view path) const;
  Leaf& RestoreLeaf(QueueRecord record);
  Leaf& LeafNamed(const std::string& name);
  // The path must be open.
  Leaf& LeafAt(const std::string& path);
  void Touch(const Leaf& leaf) { dirty_leaves_[leaf.record.name] = leaf.record; }
  void SweepLater(const Leaf& leaf) { maybe_unused_.insert(leaf.record.path); }
  // Drops the leaves that have no work, with the queues that were kept only for them.
  std::vector<LeafId> Sweep();
  void Flush(Changes& changes);
  [[nodiscard]] TreeRecord Record() const;

  // Usage and its bounds (accounts.cc).
  void Charge(Leaf& leaf, OwnerId owner, const Account& amount, int sign);
  static void Mark(Leaf& leaf, Load::Part part, const Resources& amount, int sign);
  void AddCapacity(const Resources& capacity, int sign);
  // By every maximum on the path. A claim that is being served does not yield to other claims.
  enum class Claims : std::uint8_t { kCount, kIgnore };
  [[nodiscard]] static bool MaxAllows(const Queue& queue, const Resources& more,
                                      Claims claims = Claims::kCount);
  // By every limit on jobs, users and groups on the path.
  [[nodiscard]] static bool LimitsAllow(const Queue& queue, const Owner& owner,
                                        const Resources& more, bool adds_job);
  [[nodiscard]] bool LimitsAllow(const Queue& queue, const LaneKey& lane) const;

  // Whose turn it is (order.cc).
  void List(Leaf& leaf, const LaneKey& key, const LaneEntry& entry);
  void Unlist(Leaf& leaf, const LaneKey& key, const LaneEntry& entry);
  Lanes::Lane TakeLane(Leaf& leaf, const LaneKey& key);
  void PutLane(Leaf& leaf, const LaneKey& key, Lanes::Lane lane);
  // Spends a turn, and a start from each rate, on the leaf's path.
  void NoteGrant(Leaf& leaf);
  // Brings every `order` up to date.
  void Refresh();
  void FireTimers();
  [[nodiscard]] MonoTime NextTimer() const { return pauses_.Next(); }
  void Demote(Queue& queue, const Demotion& demotion);
  std::uint64_t BeginWalk() { return ++walks_; }

  // For people (view.cc).
  [[nodiscard]] TreeView View() const;
  [[nodiscard]] static QueueCounts CountsOf(const Leaf& leaf);
  static QueueCounts CountsBelow(const Queue& queue);

  [[nodiscard]] const Queue* Find(std::string_view path) const;
  // The queue itself, or else its nearest ancestor.
  [[nodiscard]] const Queue& Nearest(std::string_view path) const;
  Queue& root() { return *root_; }
  [[nodiscard]] const Queue& root() const { return *root_; }
  Queues& queues() { return queues_; }
  [[nodiscard]] const Queues& queues() const { return queues_; }
  Leaves& leaves() { return leaves_; }
  [[nodiscard]] const Leaves& leaves() const { return leaves_; }
  // It has no `queues`.
  [[nodiscard]] const TreeConfig& policy() const { return policy_; }
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  [[nodiscard]] const Resources& capacity() const { return capacity_; }
  // Rises whenever what a queue holds or waits for may have changed.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  [[nodiscard]] bool has_guarantees() const { return has_guarantees_; }
  [[nodiscard]] bool has_offsets() const { return has_offsets_; }

 private:
  friend class Audit;

  // tree.cc
  void Build(TreeRecord record);
  Queue& Add(QueueConfig config);
  Queue& Ensure(std::string_view path, bool is_parent);
  void Hang(Leaf& leaf);
  bool Prune(Queue& queue);

  // accounts.cc
  static void ChargeAllowances(Queue& queue, const Owner& owner, const Account& amount, int sign);
  void CarryUp(const Leaf& leaf);

  // order.cc
  static void Weigh(Queue& parent);
  static void PassGuaranteeUp(Queue& queue, int sign);
  void MarkStale(Queue& queue);
  void Pause(Queue& queue);
  [[nodiscard]] std::optional<Standing> StandingOf(const Queue& queue) const;

  void Restand(Queue& queue);

  const Config& config_;
  const Now& now_;
  const Shapes& shapes_;
  const Owners& owners_;

  TreeConfig policy_;
  std::uint64_t revision_ = 0;
  Queues queues_;
  absl::flat_hash_map<std::string_view, Queue*> by_path_;  // The same, for submissions.
  Queue* root_ = nullptr;
  QueueId next_queue_{};
  Leaves leaves_;
  LeafId next_leaf_{};
  bool has_guarantees_ = false;
  bool has_offsets_ = false;

  Resources capacity_;
  std::vector<Queue*> stale_;  // With all that is above them.
  bool all_stale_ = false;
  std::uint64_t walks_ = 0;
  std::uint64_t changes_ = 0;
  Timers<MonoTime, std::string> pauses_;

  std::set<std::string> maybe_unused_;  // Paths.
  std::map<std::string, QueueRecord> dirty_leaves_;
  bool dirty_ = false;
};

}  // namespace muster::core
