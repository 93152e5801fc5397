#include "providers/kubernetes/manifests.h"

#include <algorithm>
#include <cctype>

#include <absl/strings/escaping.h>

#include "blobs/digest.h"
#include "providers/kubernetes/json.h"
#include "providers/kubernetes/names.h"

namespace muster::providers::kubernetes {
namespace {

constexpr const char* kNameLabel = "app.kubernetes.io/name";
constexpr const char* kWorkerName = "muster-worker";
constexpr const char* kEachNode = "kubernetes.io/hostname";
constexpr const char* kCaFolder = "/var/run/secrets/muster";
constexpr const char* kCaVolume = "muster-ca";
constexpr const char* kCaKey = "ca.pem";
constexpr const char* kTokenKey = "token";
// SIGTERM drains a worker, so this is how long the tasks of an evicted one have to finish.
constexpr int kPodGraceSeconds = 3600;

// Braces alone would copy the item.
Json ListOf(Json item) { return Json::array({std::move(item)}); }

// At most 63 letters, digits and hyphens, with no hyphen at either end.
std::string AsLabelValue(std::string text) {
  text.resize(std::min<std::size_t>(text.size(), 63));
  std::ranges::replace_if(text, [](unsigned char each) { return std::isalnum(each) == 0; }, '-');
  text.erase(text.find_last_not_of('-') + 1);
  return text.erase(0, text.find_first_not_of('-'));
}

Json LabelsOf(const Blueprint& blueprint) {
  return {{kNameLabel, kWorkerName},
          {"muster/fleet", AsLabelValue(blueprint.fleet)},
          {"muster/partition", AsLabelValue(blueprint.access.partition)},
          {kOwnerLabel, OwnerOf(blueprint)}};
}

Json EnvironmentOf(const Blueprint& blueprint, const std::string& worker) {
  const auto& [fleet, scheduling, access, capacity, settings] = blueprint;
  Json env;
  const auto set = [&](const std::string& name, const std::string& value) {
    env.push_back({{"name", name}, {"value", value}});
  };
  const auto refer = [&](const char* name, const char* kind, const Json& reference) {
    env.push_back({{"name", name}, {"valueFrom", {{kind, reference}}}});
  };
  set("MUSTER_FLEET", fleet);
  set("MUSTER_WORKER", worker);
  set("MUSTER_SERVER", settings.server.empty() ? access.server : settings.server);
  set("MUSTER_PARTITION", access.partition);
  refer("MUSTER_TOKEN", "secretKeyRef", {{"name", SecretNameOf(blueprint)}, {"key", kTokenKey}});
  refer("MUSTER_POD_NODE", "fieldRef", {{"fieldPath", "spec.nodeName"}});
  refer("MUSTER_POD_IP", "fieldRef", {{"fieldPath", "status.podIP"}});
  if (!access.tls_ca.empty()) set("MUSTER_TLS_CA", fmt::format("{}/{}", kCaFolder, kCaKey));
  for (const auto& [name, value] : settings.env) set(name, value);
  return env;
}

Json ResourcesOf(const Resources& capacity) {
  Json amounts = Json::object();
  if (capacity.cpu_millis > 0) amounts["cpu"] = fmt::format("{}m", capacity.cpu_millis);
  if (capacity.memory_bytes > 0) amounts["memory"] = std::to_string(capacity.memory_bytes);
  if (capacity.gpu_millis > 0) {
    amounts["nvidia.com/gpu"] = std::to_string(capacity.gpu_millis / kWholeGpu);
  }
  return {{"requests", amounts}, {"limits", amounts}};
}

Json ContainerOf(const Blueprint& blueprint, const std::string& worker) {
  Json container = {{"name", kWorkerContainer},
                    {"image", blueprint.settings.image},
                    {"command", blueprint.settings.command},
                    {"env", EnvironmentOf(blueprint, worker)},
                    {"resources", ResourcesOf(blueprint.capacity)},
                    {"terminationMessagePolicy", "FallbackToLogsOnError"}};
  if (blueprint.settings.command.empty()) {
    container["command"] = {"muster",    "worker",          "--name", worker,
                            "--fleet",   blueprint.fleet,   "--node", "$(MUSTER_POD_NODE)",
                            "--address", "$(MUSTER_POD_IP)"};
  }
  return container;
}

void MountCa(Json& spec, const std::string& secret) {
  const Json items = ListOf({{"key", kCaKey}, {"path", kCaKey}});
  spec["volumes"] =
      ListOf({{"name", kCaVolume}, {"secret", {{"secretName", secret}, {"items", items}}}});
  spec["containers"][0]["volumeMounts"] =
      ListOf({{"name", kCaVolume}, {"mountPath", kCaFolder}, {"readOnly", true}});
}

// Towards the workers of every fleet.
void Pack(Json& spec) {
  Json term = {{"topologyKey", kEachNode}};
  term["labelSelector"]["matchLabels"][kNameLabel] = kWorkerName;
  spec["affinity"]["podAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
      ListOf({{"weight", 100}, {"podAffinityTerm", term}});
}

// Away from the workers of the same fleet.
void Spread(Json& spec, const std::string& owner) {
  Json rule = {{"topologyKey", kEachNode}, {"maxSkew", 1}, {"whenUnsatisfiable", "ScheduleAnyway"}};
  rule["labelSelector"]["matchLabels"][kOwnerLabel] = owner;
  spec["topologySpreadConstraints"] = ListOf(rule);
}

Json SpecOf(const Blueprint& blueprint, const std::string& worker) {
  const config::KubernetesProvider& settings = blueprint.settings;
  Json spec = {{"containers", ListOf(ContainerOf(blueprint, worker))},
               {"terminationGracePeriodSeconds", kPodGraceSeconds},
               {"automountServiceAccountToken", !settings.service_account.empty()},
               {"enableServiceLinks", false}};
  if (!settings.service_account.empty()) spec["serviceAccountName"] = settings.service_account;
  if (!settings.node_selector.empty()) spec["nodeSelector"] = settings.node_selector;
  for (const std::string& secret : settings.image_pull_secrets) {
    spec["imagePullSecrets"].push_back(Json{{"name", secret}});
  }
  if (!blueprint.access.tls_ca.empty()) MountCa(spec, SecretNameOf(blueprint));
  if (blueprint.scheduling == core::Scheduling::kPacked) {
    Pack(spec);
  } else {
    Spread(spec, OwnerOf(blueprint));
  }
  return spec;
}

bool IsListOfNamed(const Json& list) {
  return list.is_array() && !list.empty() &&
         std::ranges::all_of(list, [](const Json& item) { return item.contains("name"); });
}

// As a JSON merge patch does, except that lists of things with names are merged by name.
void Merge(Json& base, const Json& patch) {
  if (patch.is_object()) {
    if (!base.is_object()) base = Json::object();
    for (const auto& [key, value] : patch.items()) {
      Merge(base[key], value);
      if (value.is_null()) base.erase(key);
    }
  } else if (IsListOfNamed(base) && IsListOfNamed(patch)) {
    for (const Json& item : patch) {
      const auto same = std::ranges::find_if(
          base, [&](const Json& each) { return At(each, "name") == At(item, "name"); });
      Merge(same == base.end() ? base.emplace_back() : *same, item);
    }
  } else {
    base = patch;
  }
}

// A node need satisfy only one of the terms, so each of them must name it.
Json AffinityFor(const std::string& node, const Json& pod) {
  constexpr const char* kRequired = "requiredDuringSchedulingIgnoredDuringExecution";
  Json terms = At(pod, "spec", "affinity", "nodeAffinity", kRequired, "nodeSelectorTerms");
  if (!terms.is_array() || terms.empty()) terms = ListOf(Json::object());
  for (Json& term : terms) {
    Json fields = At(term, "matchFields").is_array() ? term["matchFields"] : Json::array();
    fields.push_back({{"key", "metadata.name"}, {"operator", "In"}, {"values", ListOf(node)}});
    Merge(term, {{"matchFields", fields}});
  }
  Json affinity;
  affinity["nodeAffinity"][kRequired]["nodeSelectorTerms"] = terms;
  return affinity;
}

std::string Fingerprint(const Json& parts) { return blobs::DigestOf(Print(parts)).substr(0, 16); }

}  // namespace

std::string OwnerOf(const Blueprint& blueprint) {
  return Fingerprint({blueprint.access.partition, blueprint.fleet, blueprint.access.token});
}

std::string SecretNameOf(const Blueprint& blueprint) {
  const config::KubernetesProvider& settings = blueprint.settings;
  return fmt::format("muster-{}-{}", blueprint.fleet,
                     Fingerprint({OwnerOf(blueprint), settings.kubeconfig, settings.context,
                                  settings.namespace_name}));
}

bool FixesEviction(const config::KubernetesProvider& settings) {
  return At(Parse(settings.pod), "metadata", "annotations").contains(kSafeToEvict);
}

std::string PodManifest(const Blueprint& blueprint, const core::MemberRecord& member) {
  Json pod = {{"spec", SpecOf(blueprint, member.name)}};
  // So that a worker which gets a task as it connects is never exposed.
  pod["metadata"]["annotations"][kSafeToEvict] = "false";
  if (const Json own = Parse(blueprint.settings.pod); own.is_object()) Merge(pod, own);

  // What Muster relies on has the last word.
  Json fixed = {{"apiVersion", "v1"}, {"kind", "Pod"}};
  fixed["metadata"] = {
      {"name", member.name}, {"namespace", nullptr}, {"labels", LabelsOf(blueprint)}};
  fixed["spec"]["restartPolicy"] = "Never";
  if (member.is_gathering) fixed["spec"]["affinity"] = AffinityFor(member.node, pod);
  Merge(pod, fixed);
  return Print(pod);
}

std::string SecretManifest(const Blueprint& blueprint) {
  Json secret = {{"apiVersion", "v1"}, {"kind", "Secret"}};
  secret["metadata"] = {{"name", SecretNameOf(blueprint)}, {"labels", LabelsOf(blueprint)}};
  secret["data"][kTokenKey] = absl::Base64Escape(blueprint.access.token);
  if (!blueprint.access.tls_ca.empty())
    secret["data"][kCaKey] = absl::Base64Escape(blueprint.access.tls_ca);
  return Print(secret);
}

}  // namespace muster::providers::kubernetes
