#include "config/fleet_file.h"

#include "base/limits.h"
#include "base/units.h"
#include "config/bounds.h"
#include "config/config_map.h"
#include "config/fleet_policy.h"
#include "config/fleet_provider.h"
#include "config/fleet_values.h"

namespace muster::config {
namespace {

std::string ReadName(const Value& value, const Report& report) {
  const std::optional<std::string> name = ReadText(value, report);
  if (name && !IsDnsLabel(*name, kMaxFleetNameBytes)) {
    report.Error(value.line,
                 "{} is not a fleet's name; write 1 to {} lower-case letters and digits, with "
                 "hyphens between them",
                 Quoted(*name), kMaxFleetNameBytes);
  }
  return name.value_or("");
}

std::optional<std::string> ReadPartitionName(const Value& value, const Report& report) {
  const std::optional<std::string> name = ReadText(value, report);
  if (!name) return std::nullopt;
  if (core::IsQueueName(*name) && !name->contains('/')) return Lower(*name);
  report.Error(value.line,
               "{} is not a partition name; write 1 to 64 letters, digits or any of _:#@-",
               Quoted(*name));
  return std::nullopt;
}

// The key of `worker` that a named resource was probably meant to be, if any.
std::string_view OwnKeyFor(std::string_view resource) {
  if (resource == "cpu") return "cpu";
  if (resource == "mem" || resource == "memory") return "mem";
  return resource == "gpu" || resource == "nvidia.com/gpu" ? "gpu" : "";
}

Resources ReadCapacity(const Fields& worker, const Report& report) {
  Resources capacity{
      .cpu_millis = ReadWith(ParseCpuMillis, worker["cpu"], report).value_or(1000),
      .gpu_millis = ReadBetween(worker["gpu"], 0, kMaxGpus, report).value_or(0) * kWholeGpu};
  if (capacity.cpu_millis == 0) {
    report.Error(worker["cpu"].line, "cpu is 0, so no task could run; raise it");
  }
  if (const auto bytes = ReadWith(ParseBytes, worker["mem"], report)) {
    capacity.memory_bytes = *bytes;
    if (*bytes < std::int64_t{kMiB}) {
      report.Error(worker["mem"].line,
                   "mem is only {} bytes; give a unit, as in 4Gi, or leave it out for all that the "
                   "machine has",
                   *bytes);
    }
  }
  for (const Value& entry : ReadNamedEntries(worker["resources"], report)) {
    if (const std::string_view key = OwnKeyFor(entry.key); !key.empty()) {
      report.Error(entry.line, "{} is not a named resource; write {} directly under worker",
                   entry.key, key);
    }
    capacity.Set(entry.key, ReadWith(ParseCount, entry, report).value_or(0));
  }
  return capacity;
}

// "NAME" or "NAME:VERSION"
core::Target ReadTarget(const Value& value, const Report& report) {
  const std::optional<std::string> text = ReadText(value, report);
  if (!text) return {};
  const std::size_t colon = text->find(':');
  const bool has_version = colon != std::string::npos;
  core::Target target{.deployment = text->substr(0, colon),
                      .version = has_version ? text->substr(colon + 1) : ""};
  if (target.deployment.empty() || (has_version && target.version.empty())) {
    report.Error(value.line, "deployment cannot be {}; write NAME or NAME:VERSION", Quoted(*text));
  } else if (target.deployment.starts_with("__") || target.version.starts_with("__")) {
    report.Error(value.line, "names that begin with __ are reserved; choose another deployment");
  } else if (CheckLabel(value, target.deployment, report)) {
    CheckLabel(value, target.version, report);
  }
  return target;
}

std::set<std::string> ReadHandlers(const Value& value, const Report& report) {
  const std::vector<Value> items = ReadList(value, report);
  if (items.size() > kMaxHandlers) {
    report.Error(items[kMaxHandlers].line, "there are more than {} handlers; remove some",
                 kMaxHandlers);
    return {};
  }
  std::set<std::string> handlers;
  for (const Value& item : items) {
    const std::optional<std::string> name = ReadText(item, report);
    if (name == "") report.Error(item.line, "this handler's name is empty; give one");
    if (name && CheckLabel(item, *name, report)) handlers.insert(*name);
  }
  return handlers;
}

bool RunsMusterWorker(const ProviderSettings& provider) {
  if (const auto* process = std::get_if<ProcessProvider>(&provider)) {
    return process->command.empty();
  }
  const auto* kubernetes = std::get_if<KubernetesProvider>(&provider);
  return kubernetes != nullptr && kubernetes->command.empty();
}

// That the workers which the provider starts can be what the template says.
void CheckProvider(const ProviderSettings& provider, const core::FleetSpec& spec,
                   const Fields& worker, const Report& report) {
  const core::WorkerProfile& profile = spec.made_from.worker;
  if (!profile.runs_commands && RunsMusterWorker(provider)) {
    report.Error(worker["handlers"].line,
                 "`muster worker` serves no handlers; give {} the command of a program that does",
                 NameOf(provider));
  }
  const std::int64_t most = spec.policy.autoscale ? spec.policy.autoscale->max : spec.policy.size;
  if (spec.made_from.has_one_node && profile.capacity.gpu_millis > 0 && most > 1) {
    report.Warn(worker["gpu"].line,
                "these workers share a machine, so each would offer the same cards; use one worker "
                "with all of them");
  }
}

void ReadTemplate(const Fields& file, const std::filesystem::path& directory, const Report& report,
                  core::FleetSpec& spec) {
  const Fields worker(file["worker"],
                      {"cpu", "mem", "gpu", "resources", "labels", "size", "generation",
                       "deployment", "handlers", "prefetch", "run_as", "sandbox", "trust_users"},
                      report);
  FleetSettings settings{.prefetch = ReadBetween(worker["prefetch"], 0, kMaxPrefetch, report),
                         .run_as = ReadLabel(worker["run_as"], report),
                         .trust_users = ReadFlag(worker["trust_users"], report).value_or(false),
                         .sandbox = ReadFlag(worker["sandbox"], report).value_or(false)};
  core::WorkerProfile& profile = spec.made_from.worker;
  profile = {.capacity = ReadCapacity(worker, report),
             .labels = ReadLabels(worker["labels"], report),
             .handlers = ReadHandlers(worker["handlers"], report),
             .takes_users = settings.trust_users || settings.sandbox || !settings.run_as.empty(),
             .size = ReadLabel(worker["size"], report),
             .generation = ReadLabel(worker["generation"], report),
             .target = ReadTarget(worker["deployment"], report)};
  profile.runs_commands = profile.handlers.empty();
  if (profile.takes_users && !profile.runs_commands) {
    const char* const stricter = settings.sandbox ? "sandbox" : "run_as";
    const Value culprit = worker[settings.trust_users ? "trust_users" : stricter];
    report.Error(culprit.line,
                 "{} is for commands, and a worker with handlers runs none; remove it",
                 culprit.key);
  }

  const std::optional<ProviderSettings> provider =
      ReadProvider(file["provider"], directory, report);
  if (!provider) return;
  settings.provider = *provider;
  spec.made_from.can_choose_node = std::holds_alternative<KubernetesProvider>(*provider);
  spec.made_from.has_one_node = std::holds_alternative<ProcessProvider>(*provider);
  spec.made_from.settings = Encode(settings);
  if (spec.made_from.settings.size() > kMaxFleetSettingsBytes) {
    report.Error(file["provider"].line, "provider is above {} KiB; move long text into a file",
                 kMaxFleetSettingsBytes / kKiB);
  }
  CheckProvider(*provider, spec, worker, report);
}

FleetFile ReadFleet(std::string_view text, const std::filesystem::path& directory,
                    const Report& report) {
  if (text.size() > kMaxTextBytes) {
    report.Error(1, "the file is above {} MiB; shorten it", kMaxTextBytes / kMiB);
    return {};
  }
  const std::optional<Document> document = LoadDocument(text, {}, report);
  if (!document) return {};
  if (!document->root || IsKubernetesObject(document->root)) {
    report.Error(1, "the file is {}; write at least \"name: ci\", \"size: 1\" and {}",
                 document->root ? "for Kubernetes, not Muster" : "empty",
                 "\"provider: {process: {}}\"");
    return {};
  }
  const Fields file(document->root,
                    {"name", "partition", "scheduling", "worker", "size", "autoscale", "cooldown",
                     "update", "start_timeout", "provider"},
                    report);
  Require(file, "name", "ci", report);
  Require(file, "provider", "{process: {}}", report);
  core::FleetSpec spec{.name = ReadName(file["name"], report), .policy = ReadPolicy(file, report)};
  ReadTemplate(file, directory, report, spec);
  return {.spec = std::move(spec), .partition = ReadPartitionName(file["partition"], report)};
}

}  // namespace

FleetFile ParseFleetFile(std::string_view text, const std::filesystem::path& directory) {
  Findings errors;
  Findings warnings;
  FleetFile file = ReadFleet(text, directory, Report(errors, warnings));
  file.errors = std::move(errors).InOrderOfLine();
  file.warnings = std::move(warnings).InOrderOfLine();
  return file;
}

}  // namespace muster::config
