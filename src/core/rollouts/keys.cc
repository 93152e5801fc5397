#include "core/rollouts/keys.h"

#include <farmhash.h>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

namespace muster::core {

KeyHash HashOf(std::string_view key) { return util::Fingerprint32(key.data(), key.size()); }

bool KeysNeedLines(const Routing& routing) {
  return routing.has_lines && routing.key.contains("{line}");
}

std::string KeyOf(const Routing& routing, JobId job, TaskIndex task, std::string_view line) {
  const std::uint64_t number = std::uint64_t{routing.first_task} + task;
  if (routing.key.empty()) return absl::StrCat(Number(job), ":", number);
  if (!routing.is_sweep) return routing.key;
  const std::string digits = absl::StrCat(number);
  if (!routing.has_lines) return absl::StrReplaceAll(routing.key, {{"{task}", digits}});
  // In one pass, so that braces in a line stay as they are.
  return absl::StrReplaceAll(
      routing.key, {{"{task}", digits}, {"{line}", absl::string_view(line.data(), line.size())}});
}

}  // namespace muster::core
