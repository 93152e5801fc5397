#include "cli/formats/queue_view.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "base/units.h"
#include "base/words.h"
#include "cli/formats/fields.h"
#include "cli/formats/rollout_view.h"
#include "client/text.h"

namespace muster::cli {
namespace {

using Amounts = google::protobuf::Map<std::string, std::int64_t>;

Json AmountsJson(const Amounts& amounts) {
  Json json = Json::Object();
  for (const auto& [type, amount] : Sorted(amounts)) {
    json.Add(type, type == "cpu" || type == "gpu" ? Json(FromThousandths(amount)) : Json(amount));
  }
  return json;
}

// In a maximum, 0 forbids. Anywhere else it says nothing.
enum class Zeros : bool { kHide, kShow };

// "cpu 6, mem 4Gi, gpu 2"
std::string AmountsText(const Amounts& amounts, Zeros zeros = Zeros::kHide) {
  std::vector<std::string> parts;
  std::vector<std::string> named;
  for (const auto& [type, amount] : Sorted(amounts)) {
    if (amount == 0 && zeros == Zeros::kHide) continue;
    if (type == "cpu") {
      parts.push_back("cpu " + FormatCpu(amount));
    } else if (type == "memory") {
      parts.push_back("mem " + FormatBytes(amount));
    } else if (type == "gpu") {
      named.push_back("gpu " + FormatCpu(amount));
    } else {
      named.push_back(fmt::format("{} {}", type, amount));
    }
  }
  parts.insert(parts.end(), named.begin(), named.end());
  return absl::StrJoin(parts, ", ");
}

std::string CapacityText(const v1::Resources& capacity) {
  Amounts amounts = capacity.named();
  amounts["cpu"] = capacity.cpu_millis();
  amounts["memory"] = capacity.memory_bytes();
  amounts["gpu"] = capacity.gpu_millis();
  const std::string text = AmountsText(amounts);
  return text.empty() ? "no workers" : text;
}

const char* OriginOf(const v1::Queue& queue) {
  switch (queue.origin()) {
    case v1::Queue::ORIGIN_DYNAMIC: return "dynamic";
    case v1::Queue::ORIGIN_REMOVED: return "removed";
    case v1::Queue::ORIGIN_PRESERVED: return "preserved";
    default: return "configured";
  }
}

std::string Notes(const v1::Queue& queue) {
  std::vector<std::string> notes;
  if (queue.origin() != v1::Queue::ORIGIN_CONFIGURED) notes.emplace_back(OriginOf(queue));
  if (queue.draining()) notes.emplace_back("draining");
  if (queue.max_jobs() > 0) {
    notes.push_back(fmt::format("at most {} at once", Counted(queue.max_jobs(), "job")));
  }
  return absl::StrJoin(notes, ", ");
}

Row TreeRow(const v1::Queue& queue) {
  const std::string indent(2 * std::ranges::count(queue.path(), '.'), ' ');
  return {indent + queue.path(),
          AmountsText(queue.guaranteed()),
          AmountsText(queue.max(), Zeros::kShow),
          AmountsText(queue.used()),
          AmountsText(queue.borrowed()),
          std::to_string(queue.running()),
          std::to_string(queue.prefetched() + queue.queued() + queue.waiting()),
          Notes(queue)};
}

Json InUseJson(const v1::Queue::DeploymentInUse& deployment) {
  return RampJson(deployment.name(), deployment.ramp());
}

const char* ActionOf(const v1::QueueChange& change) {
  switch (change.action()) {
    case v1::QueueChange::ACTION_ADD: return "add";
    case v1::QueueChange::ACTION_CHANGE: return "change";
    case v1::QueueChange::ACTION_REMOVE: return "remove";
    case v1::QueueChange::ACTION_DRAIN: return "drain";
    case v1::QueueChange::ACTION_RESTORE: return "restore";
    case v1::QueueChange::ACTION_PRESERVE: return "preserve";
    default: return "";
  }
}

// "2 jobs (3 running, 40 queued) to root.preserved.a"
std::string WorkAffected(const v1::QueueChange& change) {
  if (change.jobs() == 0) return "";
  return fmt::format("{} ({} running, {} queued){}{}", Counted(change.jobs(), "job"),
                     change.running(), change.queued(), change.moved_to().empty() ? "" : " to ",
                     change.moved_to());
}

}  // namespace

Json SettingsJson(const v1::Queue& queue) {
  return Json::Object({{"partition", queue.partition()},
                       {"path", queue.path()},
                       {"is_parent", queue.is_parent()},
                       {"guaranteed", AmountsJson(queue.guaranteed())},
                       {"max", AmountsJson(queue.max())},
                       {"max_jobs", UnlessZero(queue.max_jobs())},
                       {"properties", MapJson(queue.properties())}});
}

Row SettingsHeadings() { return {"PARTITION", "PATH", "GUARANTEED", "MAX", "NOTES"}; }

Row SettingsRow(const v1::Queue& queue) {
  return {queue.partition(), queue.path(), AmountsText(queue.guaranteed()),
          AmountsText(queue.max(), Zeros::kShow), Notes(queue)};
}

Json QueueJson(const v1::Queue& queue) {
  return SettingsJson(queue)
      .Add("state", queue.draining() ? "draining" : "active")
      .Add("origin", OriginOf(queue))
      .Add("jobs", queue.jobs())
      .Add("running", queue.running())
      .Add("prefetched", queue.prefetched())
      .Add("queued", queue.queued())
      .Add("waiting", queue.waiting())
      .Add("used", AmountsJson(queue.used()))
      .Add("borrowed", AmountsJson(queue.borrowed()))
      .Add("weight", queue.weight())
      .Add("deployments", Json::Array(queue.deployments(), InUseJson))
      .Add("shares", Json::Object({{"guaranteed", queue.guaranteed_share()},
                                   {"used", queue.used_share()},
                                   {"borrowed", queue.borrowed_share()}}));
}

std::string TreeText(const std::string& partition, const v1::ListQueuesResponse& tree) {
  Table table({"QUEUE", "GUARANTEED", "MAX", "USED", "BORROWED", "RUNNING", "WAITING", "NOTES"});
  for (const v1::Queue& queue : tree.queues()) table.Add(TreeRow(queue));
  return fmt::format("Partition {}: {}\n{}", Printable(partition),
                     Printable(CapacityText(tree.capacity())), table.Take());
}

Json ChangeJson(const v1::QueueChange& change) {
  return Json::Object({{"partition", change.partition()},
                       {"path", change.path()},
                       {"action", ActionOf(change)},
                       {"detail", change.detail()},
                       {"moved_to", change.moved_to()},
                       {"jobs", change.jobs()},
                       {"running", change.running()},
                       {"queued", change.queued()}});
}

Row ChangeHeadings() { return {"PARTITION", "ACTION", "QUEUE", "WORK", "DETAIL"}; }

Row ChangeRow(const v1::QueueChange& change) {
  return {change.partition(), ActionOf(change), change.path(), WorkAffected(change),
          change.detail()};
}

}  // namespace muster::cli
