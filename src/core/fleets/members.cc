// A member's life: ordered, started, up, and stopped or broken.
#include <algorithm>

#include "base/units.h"
#include "core/fleets/fleets.h"

namespace muster::core {
namespace {

using namespace std::chrono_literals;
using State = Member::State;

// One that breaks sooner than this after it was ordered may be the start of a crash loop.
constexpr Duration kHealthyAfter = 30s;
constexpr Duration kFirstBackoff = 1s;
constexpr Duration kLongestBackoff = 5min;
constexpr std::size_t kLongestProblem = 1000;

std::string SuffixOf(std::uint64_t number) {
  constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyz";
  constexpr std::size_t kMostDigits = 7;
  std::string suffix;
  for (; number > 0 && suffix.size() < kMostDigits; number /= kDigits.size())
    suffix.insert(suffix.begin(), kDigits[number % kDigits.size()]);
  return suffix;
}

std::string ProblemOf(const std::string& member, const std::string& message) {
  return fmt::format("{} {:.{}}", member, message, kLongestProblem);
}

}  // namespace

const Enrolled* Fleets::Find(const std::string& name) const {
  const auto fleet = fleets_.find(name.substr(0, name.rfind('-')));
  if (fleet == fleets_.end()) return nullptr;
  const auto member = fleet->second.members.find(name);
  return member == fleet->second.members.end() ? nullptr : &member->second;
}

Enrolled* Fleets::Find(const std::string& name) {
  return const_cast<Enrolled*>(std::as_const(*this).Find(name));
}

void Fleets::Order(Fleet& fleet, TemplateId made_from, const NodeLoad* gathering_on) {
  std::string name;
  // That counter starts anywhere in a new store, so a worker of a deleted one is not taken for
  // ours.
  do {
    name =
        fmt::format("{}-{}", fleet.record.name, SuffixOf(Number(TakeNext(counters_.next_attempt))));
  } while (roster_.by_name().contains(name) || fleet.members.contains(name));
  Enrolled& member = fleet.members[name];
  member.record = {.name = name,
                   .fleet = fleet.record.name,
                   .made_from = made_from,
                   .ordered_at = now_.wall,
                   .is_gathering = gathering_on != nullptr};
  if (gathering_on != nullptr) SetNode(member, gathering_on->name);
  Touch(member);
}

// After a change of its phase too, since only a member that is starting is counted from here.
void Fleets::SetNode(Enrolled& member, const std::string& node) {
  member.record.node = node;
  Node* former = std::exchange(member.node, nullptr);
  if (member.record.phase < MemberPhase::kUp && !node.empty())
    member.node = &roster_.nodes().Enter(node);
  if (former != nullptr) roster_.nodes().Leave(*former);
  Touch(member);
}

Result<std::optional<Template>> Fleets::TemplateOf(const std::string& fleet,
                                                   const std::string& worker) const {
  const Enrolled* member = Find(worker);
  if (member == nullptr || member->record.fleet != fleet) {
    return Fail(Code::kNotFound,
                "fleet {} has no worker named {}, or has given it up; a fleet starts its own "
                "workers, so leave out --fleet to add one by hand",
                fleet, worker);
  }
  if (member->record.phase == MemberPhase::kStopping || !member->fault.empty()) return std::nullopt;
  return fleets_.at(fleet).TemplateOf(member->record.made_from);
}

std::optional<Result<>> Fleets::Screen(const WorkerProfile& worker) const {
  if (worker.fleet.empty()) {
    const Enrolled* member = Find(worker.name);
    if (member == nullptr) return std::nullopt;
    return Fail(Code::kAlreadyExists,
                "{} is a worker of fleet {}; add --fleet {}, or choose another --name", worker.name,
                member->record.fleet, member->record.fleet);
  }
  const Result<std::optional<Template>> made_from = TemplateOf(worker.fleet, worker.name);
  if (!made_from) return std::unexpected(made_from.error());
  return *made_from ? std::nullopt : std::optional(Result<>());
}

void Fleets::OnHello(const std::string& worker) {
  Enrolled* member = Find(worker);
  if (member == nullptr) return;
  member->worker = roster_.by_name().at(worker);
  const WorkerProfile& profile = *roster_[*member->worker].profile;
  if (std::exchange(member->record.phase, MemberPhase::kUp) == MemberPhase::kUp &&
      member->record.node == profile.node) {
    return;
  }
  SetNode(*member, profile.node);

  Fleet& fleet = fleets_.at(member->record.fleet);
  if (std::optional<WorkerProfile>& seen = fleet.record.templates.at(member->record.made_from).seen;
      !seen) {
    seen = profile;
    DrawLines(fleet);
    Touch(fleet);
  }
  if (fleet.record.failures == 0 && !std::exchange(fleet.record.problem, "").empty()) Touch(fleet);
}

void Fleets::OnReport(const ProviderReport& report) {
  using enum ProviderReport::Kind;
  Enrolled* member = Find(report.member);
  if (member == nullptr) return;
  MemberRecord& record = member->record;
  Fleet& fleet = fleets_.at(record.fleet);
  switch (report.kind) {
    case kStarted:
      if (record.phase == MemberPhase::kOrdered ||
          (record.phase == MemberPhase::kStarting && !report.node.empty() &&
           report.node != record.node)) {
        record.phase = MemberPhase::kStarting;
        SetNode(*member, report.node.empty() ? record.node : report.node);
      }
      break;
    case kNoRoom:
    case kBroken:
      if (record.phase == MemberPhase::kStopping) break;
      member->found_no_room = report.kind == kNoRoom && record.is_gathering;
      member->fault = report.message.empty() ? "is gone" : report.message;
      // At once, or it could still be granted a task, and lose it.
      Retire(fleet, *member);
      next_pass_ = now_.mono;
      break;
    case kStopped:
      if (record.phase != MemberPhase::kStopping) break;
      Touch(*member);
      fleet.members.erase(report.member);
      break;
    case kTrouble: {
      const std::string problem = ProblemOf(record.name, report.message);
      if (std::exchange(fleet.record.problem, problem) != problem) Touch(fleet);
      break;
    }
  }
}

void Fleets::Examine(const Fleet& fleet, Enrolled& member) const {
  if (!member.fault.empty()) return;
  if (member.record.phase == MemberPhase::kUp) {
    const Worker* worker = member.worker ? roster_.Find(*member.worker) : nullptr;
    if (worker == nullptr) member.fault = "left by itself";
    if (worker != nullptr && worker->status.lost_at) member.fault = "was lost";
    return;
  }
  // It could not have connected while there was no server.
  const Duration timeout = fleet.record.policy.start_timeout;
  if (now_.wall >= std::max(member.record.ordered_at, loaded_at_) + timeout)
    member.fault = "did not connect within " + FormatDuration(timeout);
}

// It must not be stopping.
State Fleets::StateOf(const Enrolled& member) const {
  if (!member.fault.empty()) return State::kBroken;
  if (member.record.phase < MemberPhase::kUp) return State::kStarting;
  const Worker* worker = member.worker ? roster_.Find(*member.worker) : nullptr;
  if (worker == nullptr || worker->status.lost_at) return State::kBroken;
  if (worker->status.retiring) return State::kDraining;
  return worker->attempts.empty() && !worker->IsClosed() ? State::kIdle : State::kBusy;
}

// Grants are made on this thread too, so none can reach the worker after this, and its provider
// hears of it only once that is durable.
void Fleets::Retire(Fleet& fleet, Enrolled& member) {
  Worker* worker = member.worker ? roster_.Find(*member.worker) : nullptr;
  if (member.fault.empty() && worker != nullptr && !worker->attempts.empty()) {
    roster_.SetRetiring(*worker, true);
    return;
  }
  if (worker != nullptr) roster_.Dismiss(*worker, member.fault);
  if (!member.fault.empty()) NoteFault(fleet, member);
  member.worker.reset();
  member.record.phase = MemberPhase::kStopping;
  SetNode(member, member.record.node);
}

void Fleets::NoteFault(Fleet& fleet, const Enrolled& member) {
  FleetRecord& record = fleet.record;
  if (member.found_no_room && member.node != nullptr) {
    fleet.full_at =
        std::min(fleet.full_at.value_or(member.node->workers), member.node->workers - 1);
    fleet.found_full_at = now_.mono;
    return;
  }
  record.problem = ProblemOf(member.record.name, member.fault);
  Touch(fleet);
  const bool was_healthy = member.record.phase == MemberPhase::kUp &&
                           now_.wall >= member.record.ordered_at + kHealthyAfter;
  if (was_healthy) return;
  fleet.LineOf(member).is_failing = true;
  // Those that were ordered together fail together, and that is one failure.
  if (record.failures > 0 && member.record.ordered_at <= record.failed_at) return;
  ++record.failures;
  record.failed_at = now_.wall;
}

void Fleets::NoteHealth(Fleet& fleet, const Enrolled& member) {
  FleetRecord& record = fleet.record;
  if (record.failures == 0 || member.record.ordered_at <= record.failed_at ||
      now_.wall < member.record.ordered_at + kHealthyAfter) {
    return;
  }
  fleet.LineOf(member).is_failing = false;
  if (std::ranges::any_of(fleet.lines, [&](const auto& entry) {
        return entry.second.is_failing && fleet.DesiredOf(entry.second) > 0;
      })) {
    return;
  }
  fleet.SetFailing(false);
  record.failures = 0;
  record.problem.clear();
  Touch(fleet);
}

std::optional<WallTime> Fleets::NextStartAt(const FleetRecord& fleet) const {
  if (fleet.failures == 0) return std::nullopt;
  const Duration backoff = kFirstBackoff * (1 << std::min(fleet.failures - 1, 16U));
  const WallTime at = fleet.failed_at + std::min(backoff, kLongestBackoff);
  return at > now_.wall ? std::optional(at) : std::nullopt;
}

}  // namespace muster::core
