#include "cli/formats/worker_view.h"

#include <functional>

#include <absl/strings/str_join.h>

#include "base/units.h"
#include "cli/formats/fields.h"
#include "client/text.h"

namespace muster::cli {
namespace {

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

// "gpu 0.5/8, licence 1/4, os=linux, serves resize"
std::string Notes(const v1::Worker& worker) {
  std::vector<std::string> notes;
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

Json WorkerJson(const v1::Worker& worker) {
  return Json::Object({{"name", worker.name()},
                       {"node", worker.node()},
                       {"state", StateOf(worker)},
                       {"fleet", ""},
                       {"deployment", "default"},
                       {"version", ""},
                       {"connected", worker.connected()},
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
  return {"NAME", "NODE", "STATE", "RUNNING", "PREFETCHED", "CPU", "MEMORY", "NOTES"};
}

Row WorkerRow(const v1::Worker& worker) {
  const v1::Resources& used = worker.used();
  const v1::Resources& capacity = worker.capacity();
  return {worker.name(),
          worker.node(),
          StateOf(worker),
          std::to_string(worker.running()),
          std::to_string(worker.prefetched()),
          FormatCpu(used.cpu_millis()) + "/" + FormatCpu(capacity.cpu_millis()),
          FormatBytes(used.memory_bytes()) + "/" + FormatBytes(capacity.memory_bytes()),
          Notes(worker)};
}

std::string DescribeWorker(const v1::Worker& worker) {
  std::string text = fmt::format("{} is {}", Printable(worker.name()), StateOf(worker));
  if (TasksHeld(worker) > 0) text += ", and holds " + Counted(TasksHeld(worker), "task");
  return text;
}

}  // namespace muster::cli
