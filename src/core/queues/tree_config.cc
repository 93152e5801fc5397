#include "core/queues/tree_config.h"

#include <algorithm>

#include <absl/strings/ascii.h>

namespace muster::core {
namespace {

constexpr std::size_t kMaxQueueNameBytes = 64;
constexpr std::string_view kQueuePunctuation = "_:#/@-";

// "root.preserved.a~2.b" was "root.a.b".
std::string PathBeforePreserving(std::string_view path) {
  std::string rest(path.substr(kPreservedQueue.size()));
  if (const std::size_t mark = rest.find('~'); mark != std::string::npos) {
    rest.erase(mark, rest.find('.', mark) - mark);
  }
  return std::string(kRootQueue) + rest;
}

}  // namespace

TreeConfig OpenTree() {
  const QueueSettings leaf{.order = JobOrder::kSmallest};
  return {.queues = {{.path = std::string(kRootQueue),
                      .is_parent = true,
                      .submitters = {.everyone = true},
                      .child_template = leaf},
                     {.path = std::string(kDefaultQueue), .settings = leaf}},
          .rules = {{{.kind = RuleStep::Kind::kProvided, .create = true}}},
          .from_file = false};
}

TreeConfig ClosedTree() {
  return {
      .queues = {
          {.path = std::string(kRootQueue), .is_parent = true, .origin = QueueOrigin::kRemoved}}};
}

bool IsQueueName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxQueueNameBytes &&
         std::ranges::all_of(
             name, [](char c) { return absl::ascii_isalnum(c) || kQueuePunctuation.contains(c); });
}

bool IsWithin(std::string_view path, std::string_view ancestor) {
  return path.starts_with(ancestor) &&
         (path.size() == ancestor.size() || path[ancestor.size()] == '.');
}

std::string_view ParentOf(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return path.substr(0, dot == std::string_view::npos ? 0 : dot);
}

bool Includes(const Acl& acl, const Owner& who) {
  return acl.everyone || acl.users.contains(who.user) ||
         std::ranges::any_of(who.groups,
                             [&](const std::string& group) { return acl.groups.contains(group); });
}

bool Administers(const TreeConfig& tree, std::string_view path, const Owner& who) {
  const auto by_path = [&](std::string_view place) {
    return std::ranges::any_of(tree.queues, [&](const QueueConfig& queue) {
      return IsWithin(place, queue.path) && Includes(queue.admins, who);
    });
  };
  if (who.is_admin || by_path(path)) return true;
  // A preserved queue goes with its last job, and the history then belongs where it came from.
  return IsWithin(path, kPreservedQueue) &&
         std::ranges::count(tree.queues, path, &QueueConfig::path) == 0 &&
         by_path(PathBeforePreserving(path));
}

}  // namespace muster::core
