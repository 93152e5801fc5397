#include "config/rules.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "config/bounds.h"
#include "config/queue_file.h"
#include "config/strict.h"

namespace muster::config {
namespace {

using Kind = core::RuleStep::Kind;
// Whether each path is a parent.
using Shape = std::map<std::string_view, bool>;

// In the order of Kind.
constexpr auto kRuleNames = std::to_array<std::string_view>({"provided", "user", "tag", "fixed"});
constexpr std::string_view kMetacharacters = "^$*+?()[{}|";
constexpr std::string_view kMatchesNobody = R"([^\s\S])";

void ReadFilterList(const Value& value, bool (*is_name)(std::string_view), const Report& report,
                    std::set<std::string>& names, std::string& pattern) {
  const std::vector<Value> items = ReadList(value, report);
  for (const Value& item : items) {
    const std::optional<std::string> text = ReadText(item, report);
    if (!text) continue;
    if (items.size() == 1 && text->find_first_of(kMetacharacters) != std::string::npos) {
      pattern = *text;
      if (const RE2 compiled(pattern, RE2::Quiet); !compiled.ok()) {
        report.Error(item.line,
                     "the filter's {} is not a regular expression ({}); mend it, or for everyone "
                     "write \".*\"",
                     Quoted(pattern), Printable(compiled.error()));
      }
    } else if (is_name(*text)) {
      names.insert(*text);
    } else if (items.size() == 1) {
      report.Error(item.line,
                   "{} in the filter's {} is neither a name nor a pattern; write one name an item",
                   Quoted(*text), value.key);
    } else {
      report.Warn(
          item.line,
          "{} is dropped from the filter's {}, as it is not a name; a pattern must be alone "
          "in its list",
          Quoted(*text), value.key);
    }
  }
  // Left empty, the list would hit everyone.
  if (!items.empty() && names.empty() && pattern.empty()) pattern = kMatchesNobody;
}

core::RuleFilter ReadFilter(const Value& value, const Report& report) {
  const Fields fields(value, {"type", "users", "groups"}, report);
  const std::string type = Lower(ReadText(fields["type"], report).value_or(""));
  if (!type.empty() && type != "allow" && type != "deny") {
    report.Error(fields["type"].line, "{} is not a filter type; write allow or deny", Quoted(type));
  }
  core::RuleFilter filter{.denies = type == "deny"};
  ReadFilterList(fields["users"], IsUserName, report, filter.users, filter.user_pattern);
  ReadFilterList(fields["groups"], IsGroupName, report, filter.groups, filter.group_pattern);
  if (filter == core::RuleFilter{.denies = true}) {
    report.Warn(value.line, "this filter denies everyone; give it users or groups");
  }
  return filter;
}

std::optional<Kind> ReadKind(const Fields& fields, const Report& report) {
  const Value value = fields["name"];
  if (!value && fields.intact()) {
    report.Error(value.line, "this rule has no name; name it provided, user, tag or fixed");
  }
  const std::optional<std::string> name = ReadText(value, report);
  if (!name) return std::nullopt;
  const auto found = std::ranges::find(kRuleNames, Lower(*name));
  if (found != kRuleNames.end()) return static_cast<Kind>(found - kRuleNames.begin());
  report.Error(value.line, "there is no rule {}; write {}", Quoted(*name),
               Resembling(*name, kRuleNames).value_or("provided, user, tag or fixed"));
  return std::nullopt;
}

void CheckFixedValue(std::string_view name, const Fields& fields, const Report& report) {
  const int line = fields["value"].line;
  const auto is_legal = [](const auto part) {
    return core::IsQueueName(std::string_view(part.begin(), part.end()));
  };
  if (!std::ranges::all_of(std::views::split(name, '.'), is_legal)) {
    report.Error(line,
                 "{} is not a queue path; between dots write 1 to 64 letters, digits or any of "
                 "_:#/@-",
                 Quoted(name));
  } else if (std::cmp_greater_equal(std::ranges::count(name, '.'), kMaxQueueDepth)) {
    report.Error(line, "{} has more than {} levels; shorten it", Quoted(name), kMaxQueueDepth);
  } else if (core::IsWithin(name, core::kRootQueue) && fields["parent"]) {
    report.Error(line, "{} is a full path, so its rule can have no parent; remove one of them",
                 Quoted(name));
  }
}

core::RuleStep ReadStep(const Fields& fields, const Report& report) {
  const std::optional<Kind> kind = ReadKind(fields, report);
  const std::size_t errors_before = report.errors();
  const Value value = fields["value"];
  core::RuleStep step{.kind = kind.value_or(Kind::kProvided),
                      .value = Lower(ReadText(value, report).value_or(""))};
  if (kind == Kind::kProvided || kind == Kind::kUser) {
    if (!step.value.empty()) report.Warn(value.line, "this rule ignores its value; remove it");
    step.value.clear();
  } else if (kind && step.value.empty() && fields.intact() && report.errors() == errors_before) {
    report.Error(value.line, "this rule has no value; give it {}",
                 kind == Kind::kTag ? "the tag's key" : "a queue");
  } else if (kind == Kind::kFixed && !step.value.empty()) {
    CheckFixedValue(step.value, fields, report);
  }
  step.create = ReadFlag(fields["create"], report).value_or(false);
  step.filter = ReadFilter(fields["filter"], report);
  return step;
}

// What the fixed rules at the outer end of a chain lead to.
struct FixedPath {
  std::string path;
  bool ends_chain = true;
  std::vector<std::string> uncreated;  // The stops on the way whose rule does not create.
};

FixedPath FollowFixedRules(const core::PlacementRule& rule) {
  FixedPath fixed{.path = std::string(core::kRootQueue)};
  for (const core::RuleStep& step : std::views::reverse(rule)) {
    if (step.kind != Kind::kFixed) {
      fixed.ends_chain = false;
      break;
    }
    const bool is_full = core::IsWithin(step.value, core::kRootQueue);
    fixed.path = is_full ? step.value : fixed.path + "." + step.value;
    if (!step.create) fixed.uncreated.push_back(fixed.path);
  }
  return fixed;
}

void CheckFixedPath(const core::PlacementRule& rule, int line, const Shape& shape,
                    const Report& partition_report) {
  const FixedPath fixed = FollowFixedRules(rule);
  const Report report = partition_report.About(fixed.path);
  std::string_view nearest = fixed.path;
  while (!shape.contains(nearest)) nearest = core::ParentOf(nearest);
  const bool exists = nearest == fixed.path;
  const bool is_parent = shape.at(nearest);
  const auto missing = std::ranges::find_if(
      fixed.uncreated, [&](const std::string& path) { return !shape.contains(path); });

  if (core::IsWithin(fixed.path, core::kPreservedQueue)) {
    report.Error(line, "a fixed rule leads into {}, which takes no submissions; name another queue",
                 core::kPreservedQueue);
  } else if (!is_parent && !(exists && fixed.ends_chain)) {
    report.Error(line, "this rule places jobs below {}, which is a leaf; give that parent: true",
                 nearest);
  } else if (!exists && !rule.front().create) {
    report.Error(line,
                 "a fixed rule names this queue, which does not exist; declare it, or give "
                 "the rule create: true");
  } else if (exists && is_parent && fixed.ends_chain) {
    report.Error(line, "a fixed rule places jobs in this queue, which is a parent; name a leaf");
  } else if (missing != fixed.uncreated.end()) {
    report.Warn(line,
                "this rule does not match while {} is missing; declare it, or give the parent rule "
                "create: true",
                *missing);
  }
}

core::PlacementRule ReadRule(const Value& value, const Shape& shape, const Report& report) {
  const std::size_t errors_before = report.errors();
  core::PlacementRule rule;
  for (Value next = value; next;) {
    if (rule.size() > kMaxParentRules) {
      report.Error(next.line, "a rule has more than {} parents; shorten it", kMaxParentRules);
      break;
    }
    const Fields fields(next, {"name", "value", "create", "parent", "filter"}, report);
    rule.push_back(ReadStep(fields, report));
    next = fields["parent"];
  }
  if (!shape.empty() && report.errors() == errors_before) {
    CheckFixedPath(rule, value.line, shape, report);
  }
  return rule;
}

}  // namespace

std::vector<core::PlacementRule> ReadRules(const Value& value,
                                           std::span<const core::QueueConfig> queues,
                                           const Report& report) {
  Shape shape;
  for (const core::QueueConfig& queue : queues) shape.emplace(queue.path, queue.is_parent);
  std::vector<core::PlacementRule> rules;
  for (const Value& item : ReadList(value, report)) rules.push_back(ReadRule(item, shape, report));
  if (rules.empty()) rules.push_back({core::RuleStep{.kind = Kind::kProvided}});
  return rules;
}

}  // namespace muster::config
