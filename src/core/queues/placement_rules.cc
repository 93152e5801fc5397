#include "core/queues/placement_rules.h"

#include <re2/re2.h>

#include <algorithm>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace muster::core {
namespace {

using Kind = RuleStep::Kind;

constexpr std::size_t kMaxDepth = 32;

bool IsHit(const std::string& name, const std::set<std::string>& names,
           const std::string& pattern) {
  return names.contains(name) || (!pattern.empty() && RE2::PartialMatch(name, pattern));
}

bool Passes(const RuleFilter& filter, const Owner& owner) {
  if (filter == RuleFilter{.denies = filter.denies}) return !filter.denies;
  const bool hit = IsHit(owner.user, filter.users, filter.user_pattern) ||
                   std::ranges::any_of(owner.groups, [&](const std::string& group) {
                     return IsHit(group, filter.groups, filter.group_pattern);
                   });
  return hit != filter.denies;
}

Result<> CheckPath(const std::string& path) {
  const std::vector<std::string> names = absl::StrSplit(path, '.');
  if (names.size() <= kMaxDepth + 1 && std::ranges::all_of(names, IsQueueName)) return {};
  return Fail(Code::kInvalid,
              "{} is not a queue's name; use at most {} levels, each of 1 to 64 letters, digits or "
              "any of _:#/@-",
              path, kMaxDepth);
}

class Placer {
 public:
  Placer(const Tree& tree, const Applicant& applicant)
      : tree_(tree),
        applicant_(applicant),
        asked_(absl::AsciiStrToLower(std::string(applicant.asked_queue))) {
    // To YuniKorn "ci.web" is one name with a dot in it, but nobody who has root.ci.web means that.
    if (!asked_.contains('.') || IsWithin(asked_, kRootQueue)) return;
    std::string under_root = fmt::format("{}.{}", kRootQueue, asked_);
    if (!tree.policy().from_file || tree.Find(under_root) != nullptr)
      asked_ = std::move(under_root);
  }

  Result<Placement> Run() {
    for (const PlacementRule& rule : tree_.policy().rules) {
      MUSTER_ASSIGN(const std::optional<std::string> path, Follow(rule));
      if (!path) continue;
      const Result<> entry = CheckEntry(tree_, *path, applicant_.owner);
      if (entry) return Placed(*path, rule.front().kind == Kind::kProvided);
      // Only a queue that exists, or an ACL, passes the job on to the next rule.
      if (tree_.Find(*path) == nullptr && entry.error().code != Code::kPermissionDenied)
        return std::unexpected(entry.error());
      NoteRefusal(rule.front(), entry.error());
      must_not_fall_back_ |= tree_.Nearest(*path).draining || !tree_.policy().from_file;
    }
    if (tree_.Find(kDefaultQueue) != nullptr && !must_not_fall_back_) {
      const Result<> entry = CheckEntry(tree_, kDefaultQueue, applicant_.owner);
      if (entry) return Placed(std::string(kDefaultQueue), /*as_asked=*/false);
      if (!refusal_) refusal_ = entry.error();
    }
    Error error = refusal_.value_or(
        Error{.code = Code::kConflict,
              .message = "no placement rule gives this job a queue, and there is no root.default"});
    error.message += "; choose a leaf from `muster queue tree`, and name it with --queue";
    return std::unexpected(std::move(error));
  }

 private:
  [[nodiscard]] std::string NameFor(const RuleStep& step) const {
    switch (step.kind) {
      case Kind::kProvided: return asked_;
      case Kind::kUser: return absl::AsciiStrToLower(applicant_.owner.user);
      case Kind::kFixed: return step.value;
      case Kind::kTag: break;
    }
    for (const auto& [key, value] : applicant_.tags) {
      if (absl::EqualsIgnoreCase(key, step.value)) return absl::AsciiStrToLower(value);
    }
    return "";
  }

  // A path, no match, or an error that refuses the job.
  Result<std::optional<std::string>> Follow(std::span<const RuleStep> steps) {
    if (steps.empty()) return std::string(kRootQueue);
    const RuleStep& step = steps.front();
    std::string path = NameFor(step);
    if (path.empty() || !Passes(step.filter, applicant_.owner)) return std::nullopt;

    const bool is_named_by_job = step.kind == Kind::kProvided || step.kind == Kind::kTag;
    const bool is_full = IsWithin(path, kRootQueue) && step.kind != Kind::kUser &&
                         (step.kind != Kind::kTag || path != kRootQueue);
    if (!is_full) {
      MUSTER_ASSIGN(const std::optional<std::string> parent, Follow(steps.subspan(1)));
      if (!parent) return std::nullopt;
      if (const Queue* queue = tree_.Find(*parent); queue != nullptr && !queue->config.is_parent) {
        return Fail(
            Code::kConflict,
            "a placement rule puts the job below {}, which is a leaf; give that `parent: true`",
            *parent);
      }
      if (step.kind != Kind::kFixed && path.contains('.'))
        absl::StrReplaceAll({{".", "_dot_"}}, &path);
      path = *parent + '.' + path;
    }
    if (tree_.Find(path) != nullptr) return path;
    MUSTER_TRY(CheckPath(path));
    if (step.create) return path;
    if (is_named_by_job)
      NoteRefusal(step, Fail(Code::kNotFound, "there is no queue {}", path).error());
    return std::nullopt;
  }

  // What was wrong with the queue that the user asked for matters most.
  void NoteRefusal(const RuleStep& step, const Error& error) {
    if (refusal_ && (is_about_asked_ || step.kind != Kind::kProvided)) return;
    refusal_ = error;
    is_about_asked_ = step.kind == Kind::kProvided;
  }

  [[nodiscard]] Placement Placed(std::string path, bool as_asked) const {
    Placement placement{.queue = std::move(path)};
    if (!as_asked && !asked_.empty() && placement.queue != asked_ &&
        !placement.queue.ends_with("." + asked_)) {
      placement.warning =
          fmt::format("the job is in {}, not {}: {}", placement.queue, applicant_.asked_queue,
                      is_about_asked_ ? refusal_->message : "the placement rules put it there");
    }
    return placement;
  }

  const Tree& tree_;
  const Applicant& applicant_;
  std::string asked_;
  std::optional<Error> refusal_;
  bool is_about_asked_ = false;
  bool must_not_fall_back_ = false;
};

}  // namespace

Result<> CheckEntry(const Tree& tree, std::string_view path, const Owner& owner) {
  bool allowed = owner.is_admin;
  for (const Queue* queue = &tree.Nearest(path); queue != nullptr && !allowed;
       queue = queue->parent) {
    allowed = Includes(queue->config.submitters, owner) || Includes(queue->config.admins, owner);
  }
  if (allowed) return tree.CheckOpen(path);
  return Fail(Code::kPermissionDenied, "no ACL lets {} submit to {}", owner.user, path);
}

Result<Placement> Place(const Tree& tree, const Applicant& applicant) {
  return Placer(tree, applicant).Run();
}

}  // namespace muster::core
