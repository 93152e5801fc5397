#include "config/user_limits.h"

#include <algorithm>
#include <optional>
#include <ranges>

#include "config/queue_file.h"
#include "config/strict.h"

namespace muster::config {
namespace {

const char* const kAnyone = "*";

// What differs between users and groups.
struct Side {
  std::string_view noun;
  std::string_view punctuation;
  bool (*is_name)(std::string_view);
  std::vector<std::string> WrittenLimit::* names;
  WrittenLimits::Index WrittenLimits::* index;
};

constexpr Side kUsers{"user", ":#/_.@-", IsUserName, &WrittenLimit::users, &WrittenLimits::users};
constexpr Side kGroups{"group", ":_.-", IsGroupName, &WrittenLimit::groups, &WrittenLimits::groups};

// Into the last of `limits`.
void ReadNames(const Value& value, const Side& side, const Report& report, WrittenLimits& limits) {
  WrittenLimits::Index& index = limits.*side.index;
  for (const Value& item : ReadList(value, report)) {
    const std::optional<std::string> name = ReadText(item, report);
    if (!name) continue;
    if (*name != kAnyone && !side.is_name(*name)) {
      report.Error(item.line,
                   "{} is not a {} name; start with a letter or _, and go on with letters, digits "
                   "or any of {}",
                   Quoted(*name), side.noun, side.punctuation);
    } else if (index.contains(*name)) {
      report.Error(item.line, "the {} {} already has a limit at line {}; keep one", side.noun,
                   Quoted(*name), limits.entries[index.at(*name)].line);
    } else if (index.contains(kAnyone)) {
      report.Error(item.line, "the {0} {1} follows the {0} \"*\"; put \"*\" last", side.noun,
                   Quoted(*name));
    }
    index.emplace(*name, limits.entries.size() - 1);
    (limits.entries.back().*side.names).push_back(*name);
  }
}

void ReadLimit(const Value& value, const Report& report, WrittenLimits& limits) {
  const Fields fields(value, {"limit", "users", "groups", "maxresources", "maxapplications"},
                      report);
  WrittenLimit& limit = limits.entries.emplace_back(
      WrittenLimit{.line = value.line, .label = ReadText(fields["limit"], report).value_or("")});

  std::size_t errors_before = report.errors();
  ReadNames(fields["users"], kUsers, report, limits);
  ReadNames(fields["groups"], kGroups, report, limits);
  if (fields.intact() && report.errors() == errors_before && limit.users.empty() &&
      limit.groups.empty()) {
    report.Error(value.line, "this limit names nobody; give it users or groups");
  }

  errors_before = report.errors();
  limit.max = ReadAmounts(fields["maxresources"], report, report);
  limit.max_jobs = ReadCount(fields["maxapplications"], report).value_or(0);
  if (fields.intact() && report.errors() == errors_before) {
    if (limit.max.empty() && limit.max_jobs == 0) {
      report.Error(value.line,
                   "this limit limits nothing; give it maxresources or maxapplications");
    } else if (!limit.max.empty() && AllZero(limit.max)) {
      report.Error(fields["maxresources"].line,
                   "maxresources are all 0; raise one, or shut people out with an ACL");
    }
  }
  limit.intact = fields.intact() && report.errors() == errors_before;
}

// Those for `name`, or failing that for anyone. The nearest is first.
std::vector<const WrittenLimit*> BoundsOn(const std::string& name, const Side& side,
                                          std::span<const WrittenLimits* const> ancestors) {
  std::vector<const WrittenLimit*> bounds;
  for (const WrittenLimits* above : std::views::reverse(ancestors)) {
    const auto found = (above->*side.index).find(name);
    if (found != (above->*side.index).end()) bounds.push_back(&above->entries[found->second]);
  }
  return bounds.empty() && name != kAnyone ? BoundsOn(kAnyone, side, ancestors) : bounds;
}

// How `limit` allows more than `bound`, if it does.
std::optional<std::string> Excess(const WrittenLimit& limit, const WrittenLimit& bound) {
  if (const auto types = TypesAbove(limit.max, bound.max); !types.empty()) {
    return fmt::format("{} to at most {}", Printable(types[0]),
                       Printable(bound.max.at(types[0]).text));
  }
  if (bound.max_jobs != 0 && (limit.max_jobs == 0 || limit.max_jobs > bound.max_jobs)) {
    return fmt::format("maxapplications to at most {}", bound.max_jobs);
  }
  return std::nullopt;
}

void CheckAgainstAncestors(const WrittenLimit& limit,
                           std::span<const WrittenLimits* const> ancestors, const Report& report) {
  for (const Side& side : {kUsers, kGroups}) {
    for (const std::string& name : limit.*side.names) {
      for (const WrittenLimit* bound : BoundsOn(name, side, ancestors)) {
        const std::optional<std::string> excess = Excess(limit, *bound);
        if (!excess) continue;
        report.Error(limit.line,
                     "the limit on the {} {} is looser than an ancestor's at line {}; set its {}",
                     side.noun, Quoted(name), bound->line, *excess);
        return;
      }
    }
  }
}

}  // namespace

WrittenLimits ReadLimits(const Value& value, const Report& report) {
  const std::size_t errors_before = report.errors();
  WrittenLimits limits;
  for (const Value& item : ReadList(value, report)) ReadLimit(item, report, limits);
  if (report.errors() == errors_before && limits.groups.size() == 1 &&
      limits.groups.contains(kAnyone)) {
    report.Error(limits.entries[limits.groups.at(kAnyone)].line,
                 "the group \"*\" needs a named group before it; add one, or limit the user \"*\"");
  }
  return limits;
}

bool Identical(const WrittenLimits& first, const WrittenLimits& second) {
  const auto same_amount = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.text == b.second.text;
  };
  return std::ranges::equal(
      first.entries, second.entries, [&](const WrittenLimit& a, const WrittenLimit& b) {
        return a.label == b.label && a.users == b.users && a.groups == b.groups &&
               a.max_jobs == b.max_jobs && std::ranges::equal(a.max, b.max, same_amount);
      });
}

void CheckLimits(const WrittenLimits& limits, const Amounts& max, std::int64_t max_jobs,
                 std::span<const WrittenLimits* const> ancestors, const Report& report) {
  for (const WrittenLimit& limit : limits.entries) {
    const std::size_t errors_before = report.errors();
    for (const std::string& type : TypesAbove(limit.max, max)) {
      report.Error(limit.max.at(type).line,
                   "the limit's {} is above the queue's max; lower it to {}", Printable(type),
                   Printable(max.at(type).text));
    }
    if (max_jobs != 0 && limit.max_jobs > max_jobs) {
      report.Error(limit.line, "the limit's maxapplications is above the queue's; lower it to {}",
                   max_jobs);
    }
    if (limit.intact && report.errors() == errors_before) {
      CheckAgainstAncestors(limit, ancestors, report);
    }
  }
}

std::vector<core::Limit> ToLimits(const WrittenLimits& limits) {
  std::vector<core::Limit> converted;
  converted.reserve(limits.entries.size());
  for (const WrittenLimit& limit : limits.entries) {
    converted.push_back({.users = limit.users,
                         .groups = limit.groups,
                         .max = ToQuota(limit.max),
                         .max_jobs = limit.max_jobs});
  }
  return converted;
}

}  // namespace muster::config
