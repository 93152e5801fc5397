#include "config/acl.h"

#include <algorithm>
#include <ranges>

#include <absl/strings/ascii.h>

#include "config/queue_file.h"
#include "config/strict.h"

namespace muster::config {
namespace {

bool IsName(std::string_view name, std::string_view punctuation) {
  return !name.empty() && (absl::ascii_isalpha(name[0]) || name[0] == '_') &&
         std::ranges::all_of(
             name, [&](char c) { return absl::ascii_isalnum(c) || punctuation.contains(c); });
}

// An ACL allows less in a name than a token does.
bool IsAclUser(std::string_view name) {
  return IsUserName(name) && name.find_first_of(":#/") == std::string_view::npos;
}
bool IsAclGroup(std::string_view name) { return IsName(name, "_-"); }

std::size_t CountFields(std::string_view text) {
  std::size_t fields = 0;
  bool was_blank = true;
  for (const char c : text) {
    if (was_blank && !absl::ascii_isspace(c)) ++fields;
    was_blank = absl::ascii_isspace(c);
  }
  return fields;
}

std::set<std::string> ReadNames(std::string_view list, bool are_users, const Value& value,
                                const Report& report) {
  std::set<std::string> names;
  if (list == "*") return names;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view name(part.begin(), part.end());
    if (are_users ? IsAclUser(name) : IsAclGroup(name)) {
      names.emplace(name);
    } else if (name == "*") {
      report.Warn(value.line,
                  "* is dropped from a longer list in {}; to admit everyone write \"*\"",
                  value.key);
    } else if (name.empty()) {
      report.Warn(value.line,
                  "{} has a stray comma; write no space after one, as a space starts the groups",
                  value.key);
    } else {
      report.Warn(value.line,
                  "the {} {} is dropped from {}; start with a letter or _, and go on with letters, "
                  "digits or any of {}",
                  are_users ? "user" : "group", Quoted(name), value.key, are_users ? "_.@-" : "_-");
    }
  }
  return names;
}

}  // namespace

bool IsUserName(std::string_view name) {
  if (name.ends_with('$')) name.remove_suffix(1);
  return IsName(name, ":#/_.@-");
}

bool IsGroupName(std::string_view name) { return IsName(name, ":_.-"); }

core::Acl ReadAcl(const Value& value, const Report& report) {
  const std::string text = ReadText(value, report).value_or("");
  const bool too_many_fields = CountFields(text) > 2;
  if (too_many_fields || std::ranges::count(text, ' ') > 1) {
    report.Error(value.line,
                 "{} {} has more than {}; write users, one space, then groups, as in "
                 "\"ann,bob dev,ops\"",
                 value.key, Quoted(text), too_many_fields ? "two fields" : "one space");
    return {};
  }
  // A block scalar ends in a newline.
  if (absl::StripAsciiWhitespace(text) == "*") return {.everyone = true};
  const std::string_view users = std::string_view(text).substr(0, text.find(' '));
  const std::string_view groups =
      std::string_view(text).substr(std::min(users.size() + 1, text.size()));
  return {.everyone = users == "*" || groups == "*",
          .users = ReadNames(users, /*are_users=*/true, value, report),
          .groups = ReadNames(groups, /*are_users=*/false, value, report)};
}

}  // namespace muster::config
