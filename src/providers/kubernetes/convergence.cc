#include "providers/kubernetes/convergence.h"

#include <algorithm>
#include <utility>

#include "providers/kubernetes/api.h"

namespace muster::providers::kubernetes {
namespace {

using namespace std::chrono_literals;
using core::MemberPhase;
using core::ProviderReport;
using Kind = ProviderReport::Kind;

// So few that a worker which becomes busy does not wait long behind a large scale-up.
constexpr std::size_t kMostSteps = 16;
// So that a run of short tasks costs one patch, and not two for each.
constexpr auto kExposeAfterIdle = 3s;
// Time for the watch to show a Pod that exists.
constexpr auto kLookAfter = 5s;
constexpr auto kRestAfterRefusal = 5s;
// While Pods wait to start, in case someone has deleted it.
constexpr auto kRewriteSecretAfter = 60s;
constexpr auto kRepeatAfter = 1s;
constexpr auto kRepeatTroubleAfter = 30s;

bool FailedWith(const Result<>& outcome, Code code) {
  return !outcome && outcome.error().code == code;
}

bool IsRefusal(const Error& error) {
  return error.code == Code::kInvalid || error.code == Code::kPermissionDenied ||
         error.code == Code::kNotFound;
}

std::string Complaint(Step::Kind kind, const Error& error) {
  const auto cannot = [&](std::string_view what) {
    return fmt::format("cannot {}: {}", what, error.message);
  };
  switch (kind) {
    case Step::Kind::kProtect:
    case Step::Kind::kExpose: return cannot("annotate its Pod");
    case Step::Kind::kDelete: return cannot("delete its Pod");
    case Step::Kind::kLook: return cannot("read its Pod");
    case Step::Kind::kCreate: return cannot("create its Pod");
    case Step::Kind::kDeleteSecret: return cannot("delete the fleet's Secret");
    case Step::Kind::kWriteSecret: return cannot("write the fleet's Secret");
  }
  std::unreachable();
}

}  // namespace

bool CallsForPause(const Error& error) {
  return !IsRefusal(error) && error.code != Code::kAlreadyExists && error.code != Code::kConflict;
}

bool Convergence::Entry::Is(MemberPhase phase) const {
  return member && member->view.record.phase == phase;
}

void Convergence::Want(Goal goal, MonoTime now) {
  std::map<std::string, Entry> before = std::exchange(entries_, {});
  elsewhere_ = std::move(goal.elsewhere);
  needs_secret_ = false;
  for (Member& member : goal.members) {
    const core::MemberRecord& record = member.view.record;
    auto known = before.extract(record.name);
    Entry& entry =
        known ? entries_.insert(std::move(known)).position->second : entries_[record.name];
    if (!entry.Is(MemberPhase::kUp) || entry.member->view.holds_tasks) entry.idle_since = now;
    entry.was_created |= record.phase == MemberPhase::kStarting || record.phase == MemberPhase::kUp;
    entry.may_exist |= entry.was_created || member.is_inherited;
    needs_secret_ |= record.phase != MemberPhase::kStopping;
    entry.member = std::move(member);
  }
  for (auto& [name, entry] : before) {
    entry.member.reset();
    if (entry.pod) entries_.emplace(name, std::move(entry));
  }
}

void Convergence::Listed(std::vector<PodState> pods) {
  has_listed_ = true;
  for (auto& [name, entry] : entries_) entry.pod.reset();
  for (PodState& pod : pods) Saw(std::move(pod));
}

void Convergence::Saw(PodState pod) {
  Entry& entry = entries_[pod.name];
  if (entry.uid != pod.uid) {
    entry.uid = pod.uid;
    entry.safe_to_evict = pod.safe_to_evict;
    entry.was_deleted = false;
  }
  entry.absence.clear();
  entry.look_at = {};
  entry.may_exist = entry.was_created = true;
  entry.pod = std::move(pod);
}

void Convergence::SawDeleted(const PodState& pod) {
  Entry& entry = entries_[pod.name];
  entry.pod.reset();
  entry.absence = pod.disruption.empty() ? "lost its Pod, which was deleted" : pod.disruption;
}

void Convergence::Troubled(std::string message) { trouble_ = std::move(message); }

std::vector<Step> Convergence::Plan(MonoTime now) const {
  if (!has_listed_) return {};
  std::vector<std::pair<Step::Kind, std::string_view>> due;
  for (const auto& [name, entry] : entries_) {
    if (const auto kind = NextFor(name, entry, now)) due.emplace_back(*kind, name);
  }
  std::ranges::sort(due);
  due.resize(std::min(due.size(), kMostSteps));

  std::vector<Step> steps;
  for (const auto& [kind, name] : due) {
    const Entry& entry = entries_.at(std::string(name));
    steps.push_back({.kind = kind,
                     .name = std::string(name),
                     .pod = entry.pod.value_or(PodState()),
                     .member = entry.member.value_or(Member())});
  }
  if (std::optional<Step> step = NextForSecret(now)) {
    steps.insert(std::ranges::lower_bound(steps, step->kind, {}, &Step::kind), *step);
  }
  return steps;
}

std::optional<Step::Kind> Convergence::NextFor(const std::string& name, const Entry& entry,
                                               MonoTime now) const {
  using enum Step::Kind;
  if (now < entry.rests_until || !entry.absence.empty()) return std::nullopt;
  const bool is_stopping = entry.Is(MemberPhase::kStopping);
  if (!entry.pod) {
    if (!entry.member) return std::nullopt;
    if (entry.was_created || is_stopping) {
      if (now >= std::max(entry.look_at, entry.in_doubt_until)) return kLook;
    } else if (secret_ == Secret::kWritten && entry.refusal.empty()) {
      return kCreate;
    }
  } else if (!entry.member || is_stopping) {
    if (!entry.was_deleted && !elsewhere_.contains(name)) return kDelete;
  } else if (!entry.member->fixes_eviction && entry.Is(MemberPhase::kUp)) {
    if (entry.member->view.holds_tasks) {
      if (entry.safe_to_evict != false) return kProtect;
    } else if (entry.safe_to_evict != true && now - entry.idle_since >= kExposeAfterIdle) {
      return kExpose;
    }
  }
  return std::nullopt;
}

std::optional<Step> Convergence::NextForSecret(MonoTime now) const {
  if (!needs_secret_) {
    if (secret_ == Secret::kDeleted) return std::nullopt;
    return Step{.kind = Step::Kind::kDeleteSecret};
  }
  if (now < secret_due_at_) return std::nullopt;
  for (const auto& [name, entry] : entries_) {
    if (entry.Is(MemberPhase::kOrdered) || entry.Is(MemberPhase::kStarting)) {
      return Step{.kind = Step::Kind::kWriteSecret, .member = *entry.member};
    }
  }
  return std::nullopt;
}

void Convergence::Took(const Step& step, const Result<>& outcome, MonoTime now) {
  if (step.name.empty()) return TookForSecret(step.kind, outcome, now);
  const auto found = entries_.find(step.name);
  if (found == entries_.end()) return;
  Entry& entry = found->second;
  if (step.kind == Step::Kind::kCreate) return TookCreate(entry, outcome, now);

  const bool is_missing = FailedWith(outcome, Code::kNotFound);
  const bool is_anothers = FailedWith(outcome, Code::kAlreadyExists);
  if (!outcome && !is_missing && !is_anothers) {
    entry.trouble = Complaint(step.kind, outcome.error());
    if (!CallsForPause(outcome.error())) entry.rests_until = now + kRestAfterRefusal;
    // A patch may have taken effect all the same.
    entry.safe_to_evict.reset();
  } else if (step.kind == Step::Kind::kDelete) {
    entry.was_deleted = true;
  } else if (step.kind != Step::Kind::kLook) {
    entry.safe_to_evict = step.kind == Step::Kind::kExpose;
  } else if (outcome || entry.pod) {
    entry.look_at = now + kLookAfter;
  } else if (entry.absence.empty()) {
    entry.absence = is_missing ? "lost its Pod, which no longer exists"
                               : "cannot create its Pod: another's Pod has the same name";
  }
}

void Convergence::TookCreate(Entry& entry, const Result<>& outcome, MonoTime now) {
  entry.may_exist = true;
  if (outcome || FailedWith(outcome, Code::kAlreadyExists)) {
    entry.was_created = true;
    entry.look_at = outcome ? now + kLookAfter : now;
    entry.in_doubt_until = {};
  } else if (IsRefusal(outcome.error())) {
    // That does not make it absent: a quota refuses even a Pod that exists.
    entry.refusal = Complaint(Step::Kind::kCreate, outcome.error());
  } else {
    entry.trouble = Complaint(Step::Kind::kCreate, outcome.error());
    if (FailedWith(outcome, Code::kUnavailable)) entry.in_doubt_until = now + kCreateTimeout;
    if (FailedWith(outcome, Code::kConflict)) entry.rests_until = now + kRepeatAfter;
  }
}

void Convergence::TookForSecret(Step::Kind kind, const Result<>& outcome, MonoTime now) {
  const bool is_write = kind == Step::Kind::kWriteSecret;
  const bool is_done = outcome || (!is_write && FailedWith(outcome, Code::kNotFound));
  if (!is_done) trouble_ = Complaint(kind, outcome.error());
  secret_due_at_ = {};
  if (!is_done && CallsForPause(outcome.error())) {
    secret_ = Secret::kUnknown;
  } else if (is_write) {
    secret_ = is_done ? Secret::kWritten : Secret::kUnknown;
    secret_due_at_ = now + (is_done ? kRewriteSecretAfter : kRestAfterRefusal);
  } else {
    // Even if that was refused, or else a fleet that may not touch Secrets could never go.
    secret_ = Secret::kDeleted;
  }
}

std::optional<ProviderReport> Convergence::NewsOf(const Entry& entry) const {
  const core::MemberRecord& record = entry.member->view.record;
  const auto report = [&](Kind kind, const std::string& message = "") {
    return ProviderReport{kind, record.name, entry.pod ? entry.pod->node : "", message};
  };
  if (record.phase == MemberPhase::kStopping) {
    // The Secret goes before the last member does, so that no crash leaves it behind.
    const bool is_secret_settled = needs_secret_ || secret_ == Secret::kDeleted;
    const bool is_gone = !entry.absence.empty() && is_secret_settled;
    // Members must be able to leave a cluster that was misnamed, and so never reached.
    if (is_gone || (!has_listed_ && !entry.may_exist)) return report(Kind::kStopped);
  } else if (!entry.absence.empty()) {
    return report(Kind::kBroken, entry.absence);
  } else if (const std::optional<PodState>& pod = entry.pod) {
    if (!pod->ending.empty()) return report(Kind::kBroken, pod->ending);
    if (pod->is_unschedulable && record.is_gathering) return report(Kind::kNoRoom, pod->obstacle);
    if (record.phase == MemberPhase::kOrdered || (record.node.empty() && !pod->node.empty())) {
      return report(Kind::kStarted);
    }
    if (!pod->obstacle.empty() && entry.trouble.empty())
      return report(Kind::kTrouble, pod->obstacle);
  } else if (!entry.refusal.empty()) {
    return report(Kind::kBroken, entry.refusal);
  }
  if (!entry.trouble.empty()) return report(Kind::kTrouble, entry.trouble);
  return std::nullopt;
}

std::vector<ProviderReport> Convergence::TakeReports(MonoTime now) {
  std::vector<ProviderReport> reports;
  for (auto& [name, entry] : entries_) {
    if (!entry.member) continue;
    // A report must be about someone.
    if (entry.trouble.empty()) entry.trouble = std::exchange(trouble_, {});
    const std::optional<ProviderReport> news = NewsOf(entry);
    if (!news) continue;
    const bool is_trouble = news->kind == Kind::kTrouble;
    if (is_trouble) entry.trouble.clear();
    const bool is_repeat = entry.said && entry.said->kind == news->kind &&
                           entry.said->node == news->node && entry.said->message == news->message;
    if (is_repeat && now - entry.said_at < (is_trouble ? kRepeatTroubleAfter : kRepeatAfter))
      continue;
    entry.said = news;
    entry.said_at = now;
    reports.push_back(*news);
  }
  return reports;
}

}  // namespace muster::providers::kubernetes
