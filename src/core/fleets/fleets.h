#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/fleets/commands.h"
#include "core/fleets/fleet.h"
#include "core/fleets/unmet.h"

namespace muster::core {

// Decides which workers each fleet is to have. It calls no provider: it commits the phase of each
// member, and a provider makes that true.
class Fleets {
 public:
  Fleets(const Config& config, const Now& now, Counters& counters, const Shapes& shapes, Tree& tree,
         const Deployments& deployments, const JobBook& jobs, Roster& roster)
      : config_(config),
        now_(now),
        counters_(counters),
        shapes_(shapes),
        tree_(tree),
        deployments_(deployments),
        jobs_(jobs),
        roster_(roster) {}

  // Records, and operators' commands (fleets.cc).
  // After the workers.
  void Restore(std::vector<FleetRecord> fleets, std::vector<MemberRecord> members);
  void Flush(Changes& changes);
  Result<FleetView> Apply(FleetSpec spec);
  Result<FleetView> Scale(const std::string& name, std::int64_t size);
  Result<FleetView> Delete(const std::string& name);

  // Members (members.cc).
  [[nodiscard]] Result<std::optional<Template>> TemplateOf(const std::string& fleet,
                                                           const std::string& worker) const;
  // How to end the stream of a worker that is not wanted. Nothing if it is.
  [[nodiscard]] std::optional<Result<>> Screen(const WorkerProfile& worker) const;
  void OnHello(const std::string& worker);
  void OnReport(const ProviderReport& report);

  // Passes (passes.cc).
  // Returns whether workers were changed, so that tasks may have to be placed again.
  bool Step();
  [[nodiscard]] MonoTime NextPass() const { return fleets_.empty() ? MonoTime::max() : next_pass_; }

  // For placement, rollouts and people (views.cc).
  // Moves the seat of a task that stands alone to the node that its worker's fleet prefers.
  void ChooseNode(Seat& seat) const;
  // With a handler, which is empty for commands: whether those workers would serve it.
  [[nodiscard]] bool CanSupply(const Target& target,
                               const std::optional<std::string>& handler = {}) const;
  // Workers of it are starting, and none has failed to.
  [[nodiscard]] bool IsBringingUp(const Target& target) const;
  // The fleet that would start a worker for it.
  [[nodiscard]] std::optional<FleetView> SupplierOf(ShapeId shape) const;
  [[nodiscard]] const std::map<std::string, Fleet>& all() const { return fleets_; }
  [[nodiscard]] std::vector<FleetView> Views(const std::string& name, bool with_members) const;

 private:
  friend class Audit;

  // Some members of a fleet, and how the pure functions see them.
  struct Roll {
    std::vector<Enrolled*> enrolled;
    std::vector<Member> members;

    void Add(Enrolled& one, const Member& member) {
      enrolled.push_back(&one);
      members.push_back(member);
    }
  };
  using Rolls = std::map<Target, Roll>;

  // fleets.cc
  Result<Fleet*> Named(const std::string& name);
  // After a change to its templates.
  void DrawLines(Fleet& fleet) const;
  void Touch(const Fleet& fleet) { dirty_fleets_.insert(fleet.record.name); }
  FleetView Decided(Fleet& fleet, std::string reason);

  // members.cc
  [[nodiscard]] const Enrolled* Find(const std::string& name) const;
  Enrolled* Find(const std::string& name);
  [[nodiscard]] Member::State StateOf(const Enrolled& member) const;
  // Notes a fault that only time or the roster shows.
  void Examine(const Fleet& fleet, Enrolled& member) const;
  void Order(Fleet& fleet, TemplateId made_from, const NodeLoad* gathering_on);
  void SetNode(Enrolled& member, const std::string& node);
  void Retire(Fleet& fleet, Enrolled& member);
  void NoteFault(Fleet& fleet, const Enrolled& member);
  void NoteHealth(Fleet& fleet, const Enrolled& member);
  [[nodiscard]] std::optional<WallTime> NextStartAt(const FleetRecord& fleet) const;
  void Touch(const Enrolled& member) { dirty_members_.insert(member.record.name); }

  // scaling.cc
  [[nodiscard]] Supply SupplyOf(const Fleet& fleet, const Line& line) const;
  void Resize(Fleet& fleet, std::span<const Uptake> uptakes);
  std::int64_t WishOf(const Fleet& fleet, const Target& target, Line& line, const Uptake& uptake);
  [[nodiscard]] bool MayGetWork(const Target& target) const;

  // passes.cc
  void Pass();
  Rolls Survey(Fleet& fleet);
  void Converge(Fleet& fleet, Rolls rolls);
  void Converge(Fleet& fleet, const Line& line, const Roll& roll);
  void DropOldTemplates(Fleet& fleet);

  // views.cc
  [[nodiscard]] FleetView View(const Fleet& fleet, bool with_members) const;

  const Config& config_;
  const Now& now_;
  Counters& counters_;
  const Shapes& shapes_;
  Tree& tree_;
  const Deployments& deployments_;
  const JobBook& jobs_;
  Roster& roster_;

  std::map<std::string, Fleet> fleets_;
  const WallTime loaded_at_ = now_.wall;
  MonoTime next_pass_;

  // To be written, or deleted if they are gone.
  std::set<std::string> dirty_fleets_;
  std::set<std::string> dirty_members_;
};

}  // namespace muster::core
