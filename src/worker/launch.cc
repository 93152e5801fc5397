#include "worker/launch.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "base/limits.h"
#include "client/worker/fleet.h"
#include "client/worker/gpus.h"

namespace muster::worker {
namespace {

void Define(Environment& environment, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) return;
  environment.insert_or_assign(std::string(entry.substr(0, equals)), entry.substr(equals + 1));
}

// If the worker has a CUDA_VISIBLE_DEVICES of its own, its card i is the i-th entry there.
std::string DevicesOf(const client::Task& task, const Environment& inherited) {
  const auto own = inherited.find(client::kVisibleDevices);
  const std::vector<std::string> entries =
      client::SplitDevices(own == inherited.end() ? "" : own->second);
  return absl::StrJoin(task.cards, ",", [&](std::string* text, std::uint32_t card) {
    *text += card < entries.size() ? entries[card] : std::to_string(card);
  });
}

void DefineDevices(Environment& environment, std::string devices) {
  environment[client::kVisibleDevices] = std::move(devices);
  // By default CUDA counts the fastest card first, and nvidia-smi never does.
  environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
}

std::vector<std::string> Entries(const Environment& environment) {
  std::vector<std::string> entries;
  entries.reserve(environment.size());
  for (const auto& [name, value] : environment)
    entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

void DefineGang(Environment& environment, const client::Task& task) {
  const v1::Rendezvous& gang = task.kind->gang;
  environment["MUSTER_RANK"] = std::to_string(task.rank);
  environment["MUSTER_SIZE"] = std::to_string(gang.peers_size());
  environment["MASTER_ADDR"] = gang.peers(0);
  environment["MASTER_PORT"] = std::to_string(gang.port());
  // Linux would refuse to start a command with a longer one.
  std::string peers = absl::StrJoin(gang.peers(), ",");
  if (peers.size() <= kMaxLineBytes) environment["MUSTER_PEERS"] = std::move(peers);
}

}  // namespace

Environment InheritedEnvironment(const char* const* variables, std::span<const std::string> tokens,
                                 const WorkerOptions& worker) {
  Environment environment;
  for (; *variables != nullptr; ++variables) {
    const std::string_view entry = *variables;
    const auto is_held = [&](const std::string& token) { return entry.contains(token); };
    if (std::ranges::none_of(tokens, is_held)) Define(environment, entry);
  }
  for (const char* name :
       {"MUSTER_TOKEN", "MUSTER_TLS_CLIENT_CERT", "MUSTER_TLS_CLIENT_KEY", client::kFleetVariable,
        "MUSTER_LINE", "MUSTER_RANK", "MUSTER_SIZE", "MUSTER_PEERS"}) {
    environment.erase(name);
  }
  environment["MUSTER_WORKER"] = worker.name;
  environment["MUSTER_VERSION"] = worker.version;
  return environment;
}

process::Launch PrepareLaunch(const client::Task& task, Environment environment, bool offers_gpus,
                              const std::string& directory) {
  const v1::TaskSpec& spec = task.kind->spec;
  const v1::Command& command = spec.command();
  process::Launch launch{.argv = {command.argv().begin(), command.argv().end()},
                         .cwd = directory.empty() ? command.cwd() : directory,
                         .memory_limit = spec.resources().memory_bytes(),
                         .time_limit = FromMillis(spec.time_limit_ms()),
                         .grace = FromMillis(spec.grace_ms())};
  if (command.sweep()) {
    std::vector<std::pair<std::string, std::string>> values = {
        {"{task}", std::to_string(task.number)}};
    if (task.input) values.emplace_back("{line}", *task.input);
    // In one pass, so that braces in a line stay as they are.
    for (std::string& argument : launch.argv) absl::StrReplaceAll(values, &argument);
  }

  std::string devices = offers_gpus ? DevicesOf(task, environment) : "";
  if (!launch.cwd.empty()) environment["PWD"] = launch.cwd;
  for (const std::string& entry : command.env()) Define(environment, entry);
  environment["MUSTER_JOB"] = std::to_string(task.job);
  environment["MUSTER_TASK"] = std::to_string(task.number);
  environment["MUSTER_ATTEMPT"] = std::to_string(task.start);
  environment["MUSTER_GRANT"] = std::to_string(Number(task.attempt));
  if (task.input) environment["MUSTER_LINE"] = *task.input;
  if (offers_gpus) DefineDevices(environment, std::move(devices));
  if (!task.kind->gang.peers().empty()) DefineGang(environment, task);
  launch.env = Entries(environment);
  return launch;
}

process::Launch PrepareAction(const client::Task& task, const v1::Action& action,
                              const re::Command& command, const Environment& inherited,
                              bool offers_gpus, const std::string& input_root) {
  Environment environment;
  for (const auto& variable : command.environment_variables())
    environment[variable.name()] = variable.value();
  for (const std::string& entry : action.env()) Define(environment, entry);
  if (offers_gpus) DefineDevices(environment, DevicesOf(task, inherited));
  const std::string& below = command.working_directory();
  return {.argv = {command.arguments().begin(), command.arguments().end()},
          .env = Entries(environment),
          .cwd = below.empty() || below == "." ? input_root : input_root + '/' + below,
          .memory_limit = action.memory_limit_bytes(),
          .time_limit = FromMillis(task.kind->spec.time_limit_ms()),
          .grace = FromMillis(task.kind->spec.grace_ms())};
}

}  // namespace muster::worker
