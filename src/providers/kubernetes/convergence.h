#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "core/fleets/commands.h"
#include "providers/kubernetes/manifests.h"
#include "providers/kubernetes/pod_state.h"

namespace muster::providers::kubernetes {

struct Member {
  core::MemberView view;
  std::shared_ptr<const Blueprint> blueprint;
  bool fixes_eviction = false;
  bool is_inherited = false;  // An earlier server may have created its Pod.
};

// What a fleet wants of one namespace.
struct Goal {
  std::vector<Member> members;
  // Its other members. Their templates may name this same namespace in another way.
  std::set<std::string> elsewhere;
};

// One call to the API server.
struct Step {
  // The most urgent first.
  enum class Kind : std::uint8_t {
    kProtect,  // Mark its Pod as not safe to evict.
    kDelete,
    kLook,  // Ask whether it exists: kNotFound if not, and kAlreadyExists if it is another's.
    kDeleteSecret,
    kWriteSecret,
    kCreate,
    kExpose,  // Mark its Pod as safe to evict.
  };
  Kind kind = Kind::kLook;
  std::string name;  // Empty for the Secret.
  PodState pod;      // If there is one.
  Member member;     // Likewise. For kWriteSecret, one that needs it.
};

// Whether every other step would fail in the same way for now.
bool CallsForPause(const Error& error);

// Decides what to ask of one namespace and what to report, from what is wanted and what is known.
// It has no clock, thread or I/O. Reports are asked for only while no step is under way.
//
// The watch may lag by any amount, so a Pod that it does not show may yet exist. A Pod is gone only
// when the watch has shown its deletion, or a kLook has found nothing.
class Convergence {
 public:
  void Want(Goal goal, MonoTime now);

  void Listed(std::vector<PodState> pods);
  void Saw(PodState pod);
  void SawDeleted(const PodState& pod);
  // With something that concerns no one member.
  void Troubled(std::string message);

  // The most urgent of the steps that are due, in order.
  [[nodiscard]] std::vector<Step> Plan(MonoTime now) const;
  void Took(const Step& step, const Result<>& outcome, MonoTime now);

  // Each is repeated, at a pace, until the goal shows its effect.
  std::vector<core::ProviderReport> TakeReports(MonoTime now);

 private:
  // What is known of one name: that of a member, of a Pod, or of both.
  struct Entry {
    std::optional<Member> member;
    std::optional<PodState> pod;
    std::string uid;           // Of the last Pod that had the name.
    bool may_exist = false;    // Someone has tried to create its Pod.
    bool was_created = false;  // And has succeeded, or found the name taken.
    bool was_deleted = false;
    std::string refusal;                // To create its Pod.
    std::string absence;                // Why it has no Pod, once that is certain.
    std::optional<bool> safe_to_evict;  // As last written. The watch may show an earlier value.
    MonoTime idle_since;
    MonoTime rests_until;  // After a step that was refused.
    MonoTime look_at;
    MonoTime in_doubt_until;  // A create that got no answer may still take effect.
    std::string trouble;      // With its last step, until that is reported.
    std::optional<core::ProviderReport> said;
    MonoTime said_at;

    [[nodiscard]] bool Is(core::MemberPhase phase) const;
  };

  enum class Secret : std::uint8_t { kUnknown, kWritten, kDeleted };

  [[nodiscard]] std::optional<Step::Kind> NextFor(const std::string& name, const Entry& entry,
                                                  MonoTime now) const;
  [[nodiscard]] std::optional<Step> NextForSecret(MonoTime now) const;
  void TookForSecret(Step::Kind kind, const Result<>& outcome, MonoTime now);
  static void TookCreate(Entry& entry, const Result<>& outcome, MonoTime now);
  [[nodiscard]] std::optional<core::ProviderReport> NewsOf(const Entry& entry) const;

  std::map<std::string, Entry> entries_;
  std::set<std::string> elsewhere_;
  bool has_listed_ = false;
  bool needs_secret_ = false;  // Some member is not stopping.
  Secret secret_ = Secret::kUnknown;
  MonoTime secret_due_at_;
  std::string trouble_;  // Until it is reported.
};

}  // namespace muster::providers::kubernetes
