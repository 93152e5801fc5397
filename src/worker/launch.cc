#include "worker/launch.h"

#include <algorithm>
#include <vector>

#include <absl/strings/str_replace.h>

namespace muster::worker {
namespace {

void Define(Environment& environment, std::string_view entry) {
  const std::size_t equals = entry.find('=');
  if (equals == std::string_view::npos) return;
  environment.insert_or_assign(std::string(entry.substr(0, equals)), entry.substr(equals + 1));
}

}  // namespace

Environment InheritedEnvironment(const char* const* variables, std::span<const std::string> tokens,
                                 const std::string& worker_name) {
  Environment environment;
  for (; *variables != nullptr; ++variables) {
    const std::string_view entry = *variables;
    const auto is_held = [&](const std::string& token) { return entry.contains(token); };
    if (std::ranges::none_of(tokens, is_held)) Define(environment, entry);
  }
  environment.erase("MUSTER_TOKEN");
  environment.erase("MUSTER_LINE");
  environment["MUSTER_WORKER"] = worker_name;
  environment["MUSTER_VERSION"] = "";
  return environment;
}

process::Launch PrepareLaunch(const client::Task& task, Environment environment) {
  const v1::TaskSpec& spec = task.kind->spec;
  const v1::Command& command = spec.command();
  process::Launch launch{.argv = {command.argv().begin(), command.argv().end()},
                         .cwd = command.cwd(),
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

  if (!launch.cwd.empty()) environment["PWD"] = launch.cwd;
  for (const std::string& entry : command.env()) Define(environment, entry);
  environment["MUSTER_JOB"] = std::to_string(task.kind->job);
  environment["MUSTER_TASK"] = std::to_string(task.number);
  environment["MUSTER_ATTEMPT"] = std::to_string(task.start);
  environment["MUSTER_GRANT"] = std::to_string(Number(task.attempt));
  if (task.input) environment["MUSTER_LINE"] = *task.input;
  launch.env.reserve(environment.size());
  for (const auto& [name, value] : environment)
    launch.env.push_back(fmt::format("{}={}", name, value));
  return launch;
}

}  // namespace muster::worker
