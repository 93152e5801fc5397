#include "cli/formats/worker_view.h"

#include <algorithm>
#include <functional>

#include <absl/strings/str_join.h>

#include "base/units.h"
#include "base/words.h"
#include "cli/formats/fields.h"
#include "cli/formats/rollout_view.h"
#include "client/text.h"
#include "client/wire.h"

namespace muster::cli {
namespace {

Json RuleJson(const v1::LabelRule& rule) {
  return Json::Object(
      {{"labels", MapJson(rule.labels())}, {"until", Timestamp(rule.until_unix_ms())}});
}

Json DemandJson(const v1::Demand& demand) {
  return Json::Object({{"capacity", ResourcesJson(demand.capacity())},
                       {"size", demand.size()},
                       {"generation", demand.generation()},
                       {"labels", MapJson(demand.labels())},
                       {"deployment", demand.deployment()},
                       {"version", demand.version()},
                       {"workers", demand.workers()},
                       {"tasks", demand.tasks()},
                       {"wanted", ResourcesJson(demand.resources())}});
}

Row DemandRow(const v1::Demand& demand) {
  std::string kind = Describe(client::FromWire(demand.capacity()));
  if (!demand.size().empty()) kind += ", size " + demand.size();
  if (!demand.generation().empty()) kind += ", generation " + demand.generation();
  if (!demand.labels().empty()) kind += ", " + DescribeLabels(demand.labels());
  return {std::to_string(demand.tasks()), Describe(client::FromWire(demand.resources())),
          demand.workers() > 0 ? std::to_string(demand.workers()) : "none suits",
          TargetText(demand.deployment(), demand.version()), kind};
}

// " for another 2h", or nothing if it has no end.
std::string TimeLeft(std::int64_t until_unix_millis, WallTime now) {
  if (until_unix_millis == 0) return "";
  const std::int64_t millis = std::max<std::int64_t>(until_unix_millis - ToUnixMillis(now), 0);
  return " for another " + FormatDuration(FromMillis(millis));
}

// "disabled by the rule rack=7 for another 2h, gpu 0.5/8, licence 1/4, os=linux, serves resize"
std::string Notes(const v1::Worker& worker, WallTime now) {
  std::vector<std::string> notes;
  if (!worker.fleet().empty()) {
    notes.push_back((worker.retiring() ? "retiring from the fleet " : "fleet ") + worker.fleet());
  }
  if (worker.disabled_until_unix_ms() != 0) {
    const std::string left = TimeLeft(worker.disabled_until_unix_ms(), now);
    notes.push_back(worker.fault().empty() ? "disabled" + left
                                           : fmt::format("set aside{}: {}", left, worker.fault()));
  }
  if (worker.has_disabled_by()) {
    const v1::LabelRule& rule = worker.disabled_by();
    notes.push_back("disabled by the rule " + DescribeLabels(rule.labels()) +
                    TimeLeft(rule.until_unix_ms(), now));
  }
  if (!worker.connected() && worker.state() != v1::WORKER_STATE_LOST) {
    notes.emplace_back("not connected");
  }
  if (worker.runs_commands() && worker.memory_enforcement().empty()) {
    notes.emplace_back("cannot enforce --mem");
  }
  if (worker.takes_users()) notes.emplace_back("takes users");
  if (!worker.size().empty()) notes.push_back("size " + worker.size());
  if (!worker.generation().empty()) notes.push_back("generation " + worker.generation());
  if (const std::int64_t gpus = worker.capacity().gpu_millis(); gpus > 0) {
    notes.push_back(
        fmt::format("gpu {}/{}", FormatCpu(worker.used().gpu_millis()), FormatCpu(gpus)));
  }
  auto used = Sorted(worker.used().named());
  for (const auto& [name, amount] : Sorted(worker.capacity().named())) {
    notes.push_back(fmt::format("{} {}/{}", name, used[name], amount));
  }
  for (const auto& [name, value] : Sorted(worker.labels())) {
    notes.push_back(fmt::format("{}={}", name, value));
  }
  if (!worker.handlers().empty())
    notes.push_back("serves " + absl::StrJoin(worker.handlers(), " "));
  return absl::StrJoin(notes, ", ");
}

}  // namespace

std::string StateOf(const v1::Worker& worker) {
  switch (worker.state()) {
    case v1::WORKER_STATE_IDLE: return "idle";
    case v1::WORKER_STATE_BUSY: return "busy";
    case v1::WORKER_STATE_DRAINING: return "draining";
    case v1::WORKER_STATE_DISABLED: return "disabled";
    case v1::WORKER_STATE_LOST: return "lost";
    default: return "";
  }
}

Json ResourcesJson(const v1::Resources& resources) {
  return Json::Object({{"cpu", FromThousandths(resources.cpu_millis())},
                       {"memory_bytes", resources.memory_bytes()},
                       {"gpu", FromThousandths(resources.gpu_millis())},
                       {"resources", MapJson(resources.named())}});
}

std::string CpuCell(const v1::Worker& worker) {
  return FormatCpu(worker.used().cpu_millis()) + "/" + FormatCpu(worker.capacity().cpu_millis());
}

std::string MemoryCell(const v1::Worker& worker) {
  return FormatBytes(worker.used().memory_bytes()) + "/" +
         FormatBytes(worker.capacity().memory_bytes());
}

Json WorkerJson(const v1::Worker& worker) {
  return Json::Object(
      {{"name", worker.name()},
       {"node", worker.node()},
       {"state", StateOf(worker)},
       {"fleet", worker.fleet()},
       {"retiring", worker.retiring()},
       {"fault", worker.fault()},
       {"deployment", worker.deployment()},
       {"version", worker.version()},
       {"connected", worker.connected()},
       {"disabled_until", Timestamp(worker.disabled_until_unix_ms())},
       {"disabled_by", worker.has_disabled_by() ? RuleJson(worker.disabled_by()) : Json()},
       {"running", worker.running()},
       {"prefetched", worker.prefetched()},
       {"capacity", ResourcesJson(worker.capacity())},
       {"used", ResourcesJson(worker.used())},
       {"size", worker.size()},
       {"generation", worker.generation()},
       {"address", worker.address()},
       {"labels", MapJson(worker.labels())},
       {"runs_commands", worker.runs_commands()},
       {"takes_users", worker.takes_users()},
       {"handlers", Json::Array(worker.handlers(), std::identity())},
       {"memory_enforcement", worker.memory_enforcement()}});
}

Row WorkerHeadings() {
  return {"NAME", "NODE", "DEPLOYMENT", "STATE", "RUNNING", "PREFETCHED", "CPU", "MEMORY", "NOTES"};
}

Row WorkerRow(const v1::Worker& worker, WallTime now) {
  return {worker.name(),
          worker.node(),
          TargetText(worker.deployment(), worker.version()),
          StateOf(worker),
          std::to_string(worker.running()),
          std::to_string(worker.prefetched()),
          CpuCell(worker),
          MemoryCell(worker),
          Notes(worker, now)};
}

std::string DescribeWorker(const v1::Worker& worker, WallTime now) {
  std::string text = fmt::format("{} is {}", Printable(worker.name()), StateOf(worker));
  text += TimeLeft(worker.disabled_until_unix_ms(), now);
  if (TasksHeld(worker) > 0) text += ", and holds " + Counted(TasksHeld(worker), "task");
  if (!worker.has_disabled_by()) return text;
  const auto labels = Sorted(worker.disabled_by().labels());
  return fmt::format("{}; a rule disables it, which `muster enable --label {}` lifts", text,
                     Printable(absl::StrJoin(labels, " --label ", absl::PairFormatter("="))));
}

std::string DescribeLabels(const google::protobuf::Map<std::string, std::string>& labels) {
  return absl::StrJoin(Sorted(labels), " ", absl::PairFormatter("="));
}

Json OverviewJson(const v1::Overview& pool) {
  return Json::Object({{"registered", pool.registered()},
                       {"idle", pool.idle()},
                       {"assigned", pool.assigned()},
                       {"busy", pool.busy()},
                       {"disabled", pool.disabled()},
                       {"lost", pool.lost()},
                       {"demand", Json::Array(pool.demand(), DemandJson)},
                       {"label_rules", Json::Array(pool.label_rules(), RuleJson)}});
}

std::string DescribeOverview(const v1::Overview& pool, WallTime now) {
  std::string text =
      fmt::format("{} registered: {} idle, {} assigned, {} busy, {} disabled; {} lost",
                  Counted(pool.registered(), "worker"), pool.idle(), pool.assigned(), pool.busy(),
                  pool.disabled(), pool.lost());
  for (const v1::LabelRule& rule : pool.label_rules()) {
    text +=
        fmt::format("\nA rule disables those with {}{}", Printable(DescribeLabels(rule.labels())),
                    TimeLeft(rule.until_unix_ms(), now));
  }
  if (pool.demand().empty()) return text + "\nNo task waits for a worker";
  Table table({"WAITING", "WANTING", "WORKERS", "DEPLOYMENT", "CLASS"}, Table::kWholeCells);
  for (const v1::Demand& demand : pool.demand()) table.Add(DemandRow(demand));
  text += '\n' + table.Take();
  text.pop_back();
  return text;
}

}  // namespace muster::cli
