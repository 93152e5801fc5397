#include "providers/kubernetes/pod_state.h"

#include <fmt/core.h>

#include "providers/kubernetes/json.h"
#include "providers/kubernetes/names.h"

namespace muster::providers::kubernetes {
namespace {

// The item of `list` whose `key` is `value`, or null.
Json Pick(const Json& list, const char* key, std::string_view value) {
  for (const Json& item : list) {
    if (TextAt(item, key) == value) return item;
  }
  return nullptr;
}

// Adds the reason and the message that Kubernetes gives.
std::string Quoting(std::string lead, const Json& part) {
  for (const char* key : {"reason", "message"}) {
    std::string words = TextAt(part, key);
    words.erase(words.find_last_not_of(" \r\n") + 1);
    if (!words.empty() && words != "Error") lead += ": " + words;
  }
  return lead;
}

std::string EndingOf(const Json& status) {
  const std::string phase = TextAt(status, "phase");
  if (phase == "Failed" && !TextAt(status, "reason").empty()) return Quoting("failed", status);
  // A sidecar can keep the Pod running after its worker has gone.
  const Json worker = Pick(At(status, "containerStatuses"), "name", kWorkerContainer);
  if (const Json& exit = At(worker, "state", "terminated"); exit.is_object()) {
    return Quoting(fmt::format("exited with code {}", NumberAt(exit, "exitCode")), exit);
  }
  if (phase == "Succeeded") return "finished";
  if (phase != "Failed") return "";
  for (const Json& container : At(status, "initContainerStatuses")) {
    const Json& exit = At(container, "state", "terminated");
    if (NumberAt(exit, "exitCode") == 0) continue;
    return Quoting("failed in the init container " + TextAt(container, "name"), exit);
  }
  return Quoting("failed", status);
}

std::string WhyContainersWait(const Json& status) {
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : At(status, list)) {
      const Json& waiting = At(container, "state", "waiting");
      const std::string reason = TextAt(waiting, "reason");
      if (reason.empty() || reason == "ContainerCreating" || reason == "PodInitializing") continue;
      return Quoting("cannot start", waiting);
    }
  }
  return "";
}

}  // namespace

PodState StateOf(const Json& pod) {
  const Json& status = At(pod, "status");
  PodState state{.name = TextAt(pod, "metadata", "name"),
                 .uid = TextAt(pod, "metadata", "uid"),
                 .owner = TextAt(pod, "metadata", "labels", kOwnerLabel),
                 .node = TextAt(pod, "spec", "nodeName"),
                 .obstacle = WhyContainersWait(status),
                 .ending = EndingOf(status)};
  const std::string mark = TextAt(pod, "metadata", "annotations", kSafeToEvict);
  if (!mark.empty()) state.safe_to_evict = mark == "true";

  const Json scheduled = Pick(At(status, "conditions"), "type", "PodScheduled");
  if (state.node.empty() && TextAt(scheduled, "reason") == "Unschedulable") {
    state.is_unschedulable = true;
    state.obstacle = "cannot be scheduled: " + TextAt(scheduled, "message");
  }
  const Json disrupted = Pick(At(status, "conditions"), "type", "DisruptionTarget");
  if (TextAt(disrupted, "status") == "True") state.disruption = Quoting("was evicted", disrupted);
  return state;
}

}  // namespace muster::providers::kubernetes
