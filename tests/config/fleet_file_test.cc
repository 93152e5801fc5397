#include "config/fleet_file.h"

#include <gmock/gmock.h>

#include "config/bounds.h"
#include "config/fleet_settings.h"
#include "config/parsing.h"

namespace muster::config {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

FleetFile ParseFleet(std::string_view text) { return ParseFleetFile(text, "/etc/fleets"); }

core::FleetSpec SpecOf(std::string_view text) {
  const FleetFile file = ParseFleet(text);
  EXPECT_EQ(Listed(file.errors) + Listed(file.warnings), "") << text;
  return file.spec;
}

// Each of these puts its argument on line 3.
std::string WithKeys(const std::string& keys) {
  return "name: ci\nprovider: {process: {}}\n" + keys + "\n";
}
std::string WithWorker(const std::string& keys) {
  return WithKeys("worker: {" + keys + "}\nsize: 2");
}
std::string WithProvider(const std::string& keys) {
  return "name: ci\nsize: 2\nprovider: {" + keys + "}\n";
}

template <typename Provider>
Provider ProviderOf(const std::string& keys) {
  const core::FleetSpec spec = SpecOf(WithProvider(keys));
  return std::get<Provider>(DecodeFleetSettings(spec.made_from.settings).value().provider);
}

void ExpectRefusal(std::string_view text, std::string_view words, int line = 3) {
  ExpectOnly(ParseFleet(text).errors, line, "", words);
}

TEST(FleetFile, NeedsOnlyANameASizeAndAProvider) {
  const FleetFile file = ParseFleet(WithKeys("size: 4"));
  EXPECT_EQ(file.spec.name, "ci");
  EXPECT_EQ(file.partition, std::nullopt);
  EXPECT_EQ(file.spec.policy, core::FleetPolicy{.size = 4});
  EXPECT_EQ(file.spec.made_from,
            (core::Template{.worker = {.capacity = {.cpu_millis = 1000}, .runs_commands = true},
                            .has_one_node = true,
                            .settings = R"({"provider":"process"})"}));
}

TEST(FleetFile, ReadsThePolicy) {
  const std::string text = WithKeys(R"(partition: GPU
scheduling: Distributed
autoscale: {min: 1, max: 40, min_idle: 2, max_idle: 30%, cooldown: 5m}
update: {max_surge: 0, max_unavailable: 10%}
start_timeout: 1h)");
  EXPECT_EQ(ParseFleet(text).partition, "gpu");
  EXPECT_EQ(SpecOf(text).policy, (core::FleetPolicy{.scheduling = core::Scheduling::kDistributed,
                                                    .autoscale = {{1, 40, {2, false}, {30, true}}},
                                                    .cooldown = 5min,
                                                    .max_surge = {0, false},
                                                    .max_unavailable = {10, true},
                                                    .start_timeout = 1h}));
  EXPECT_EQ(SpecOf(WithKeys("autoscale: {max: 9, min_idle: 3}")).policy.autoscale,
            (core::Autoscale{0, 9, {3, false}, {3, false}}));
  EXPECT_EQ(SpecOf(WithKeys("size: 0\ncooldown: 0s")).policy.cooldown, 0s);
}

TEST(FleetFile, DescribesTheWorkerAsItsHelloWill) {
  const core::Template made_from = SpecOf(WithWorker(R"(cpu: 500m, mem: 2Gi, resources: {seat: 3},
      labels: {OS: Linux, jdk: 1.80}, size: M, generation: 10, deployment: "ci:v1:rc",
      prefetch: 0, run_as: builds)"))
                                       .made_from;
  EXPECT_EQ(made_from.worker,
            (core::WorkerProfile{
                .capacity = {.cpu_millis = 500, .memory_bytes = 2 * kGiB, .named = {{"seat", 3}}},
                .labels = {{"OS", "Linux"}, {"jdk", "1.80"}},
                .runs_commands = true,
                .takes_users = true,
                .size = "M",
                .generation = "10",
                .target = {"ci", "v1:rc"}}));
  EXPECT_EQ(DecodeFleetSettings(made_from.settings).value(),
            (FleetSettings{.prefetch = 0, .run_as = "builds"}));
}

TEST(FleetFile, AWorkerWithHandlersRunsNoCommands) {
  const core::Template made_from =
      SpecOf(WithProvider("kubernetes: {image: i, command: [./serve]}") +
             "worker: {gpu: 2, handlers: [b, a]}")
          .made_from;
  EXPECT_THAT(made_from.worker.handlers, ElementsAre("a", "b"));
  EXPECT_FALSE(made_from.worker.runs_commands);
  EXPECT_EQ(made_from.worker.capacity.gpu_millis, 2 * kWholeGpu);
  EXPECT_TRUE(made_from.can_choose_node);
  EXPECT_FALSE(made_from.has_one_node);
}

TEST(FleetFile, PathsStartAtItsDirectory) {
  EXPECT_EQ(ProviderOf<CommandProvider>("command: {start: [bin/start, a/b, ../c], stop: [sh, "
                                        "./stop], env: {ZONE: 01}, timeout: 1m}"),
            (CommandProvider{.start = {"/etc/fleets/bin/start", "a/b", "/etc/fleets/../c"},
                             .stop = {"sh", "/etc/fleets/stop"},
                             .env = {{"ZONE", "01"}},
                             .timeout = 1min}));
  EXPECT_THAT(ProviderOf<ProcessProvider>("process: {command: [/bin/serve, '']}").command,
              ElementsAre("/bin/serve", ""));
  ExpectOnly(ParseFleetFile(WithProvider("process: {command: [./serve]}"), "").errors, 3, "",
             "write the path in full");
}

TEST(FleetFile, ReadsAPodAsKubectlWould) {
  EXPECT_EQ(ProviderOf<KubernetesProvider>(R"(kubernetes: {namespace: ci, image: example/worker:v1,
      kubeconfig: kube, context: c, server: "m:1", command: [./serve], env: {A: b},
      service_account: s, node_selector: {pool: spot}, image_pull_secrets: [hub],
      pod: {spec: {on: True, text: "1", list: [1, 0.5, 0440, 500m, {}]}}})"),
            (KubernetesProvider{
                .namespace_name = "ci",
                .image = "example/worker:v1",
                .kubeconfig = "/etc/fleets/kube",
                .context = "c",
                .server = "m:1",
                .command = {"./serve"},
                .env = {{"A", "b"}},
                .service_account = "s",
                .node_selector = {{"pool", "spot"}},
                .image_pull_secrets = {"hub"},
                .pod = R"({"spec":{"list":[1,0.5,288,"500m",{}],"on":true,"text":"1"}})"}));
}

TEST(FleetFile, AnotherSpellingReplacesNoWorkers) {
  EXPECT_EQ(SpecOf("\xEF\xBB\xBFprovider:\r\n  process:\r\n    env: {B: 2, A: '1'}\r\n \t\r\n"
                   "worker: {cpu: 1000m, trust_users: no}\r\nsize: 3\r\nname: ci")
                .made_from,
            SpecOf(WithProvider("process: {env: {A: 1, B: 2}}")).made_from);
}

TEST(FleetFile, RefusesWhatIsMissingOrContradictory) {
  ExpectRefusal("# Nothing.\n", "is empty", 1);
  ExpectRefusal("kind: Fleet\nspec: {replicas: 2}", "for Kubernetes", 1);
  ExpectRefusal("- name: ci", "must be a mapping", 1);
  ExpectRefusal("size: 1\nprovider: {process: {}}", "name is missing", 1);
  ExpectRefusal("name: ci\nsize: 1", "provider is missing", 1);
  ExpectRefusal(WithKeys(""), "has no size", 1);
  ExpectRefusal(WithKeys("size: 1\nautoscale: {max: 2}"), "both size and autoscale", 4);
  ExpectRefusal(WithKeys("autoscale: {min: 1}"), "max is missing");
  ExpectRefusal(WithKeys("autoscale: {min: 3, max: 2}"), "min is above max");
  ExpectRefusal(WithKeys("autoscale: {max: 2, min_idle: 3}"), "min_idle is above max");
  ExpectRefusal(WithKeys("autoscale: {max: 9, min_idle: 3, max_idle: 2}"), "below min_idle");
  ExpectRefusal(WithKeys("cooldown: 1s\nautoscale: {max: 2, cooldown: 1s}"), "at line 4 too");
  ExpectRefusal(WithKeys("update: {max_surge: 0, max_unavailable: 0%}\nsize: 1"), "both 0");
  ExpectRefusal(WithWorker("handlers: [a]"), "serves no handlers");
  ExpectRefusal(WithProvider("command: {start: [a]}") + "worker: {handlers: [a], run_as: b}",
                "run_as is for commands", 4);
}

TEST(FleetFile, RefusesBadValues) {
  for (const std::string& name : {std::string("CI"), std::string("a_b"), std::string("a-"),
                                  std::string("''"), std::string(kMaxFleetNameBytes + 1, 'a')}) {
    ExpectRefusal("size: 1\nprovider: {process: {}}\nname: " + name, "not a fleet's name");
  }
  for (const std::string size : {"-1", "1.5", "100001", "many", "10%"}) {
    ExpectRefusal(WithKeys("size: " + size), "from 0 to 100000");
  }
  ExpectRefusal(WithKeys("autoscale: {max: 9, minIdle: 1}"), "write \"min_idle\"");
  ExpectRefusal(WithKeys("autoscale: {max: 9, min_idle: 100%}"), "from 0% to 99%");
  ExpectRefusal(WithKeys("autoscale: {max: 9, cooldown: 30}"), "needs a unit");
  ExpectRefusal(WithKeys("start_timeout: 0\nsize: 1"), "no time at all");
  ExpectRefusal(WithKeys("scheduling: spread\nsize: 1"), "packed or distributed");
  ExpectRefusal(WithKeys("partition: a/b\nsize: 1"), "not a partition name");
  ExpectRefusal(WithWorker("cpu: 0"), "no task could run");
  ExpectRefusal(WithWorker("mem: 512"), "give a unit");
  ExpectRefusal(WithWorker("gpu: 0.5"), "from 0 to 64");
  ExpectRefusal(WithWorker("resources: {nvidia.com/gpu: 1}"), "write gpu directly");
  ExpectRefusal(WithWorker("deployment: 'ci:'"), "NAME or NAME:VERSION");
  ExpectRefusal(WithWorker("deployment: 'ci:__x'"), "reserved");
  ExpectRefusal(WithWorker("labels: {a: \"b\\nc\"}"), "control character");
  ExpectRefusal(WithWorker("labels: {caf\xE9: b}"), "not UTF-8");
  ExpectRefusal(WithWorker("size: " + std::string(kMaxNameBytes + 1, 'a')), "shorten it");
}

TEST(FleetFile, RefusesBadProviders) {
  const auto expect = [](const std::string& keys, std::string_view words) {
    ExpectRefusal(WithProvider(keys), words);
  };
  ExpectRefusal("name: ci\nsize: 1\nprovider: process", "\"process: {}\"");
  expect("process: ", "\"process: {}\"");
  expect("process: {}, command: {start: [a]}", "keep one");
  expect("command: {stop: [a]}", "start is missing");
  expect("command: {start: ./start now}", "start must be a list of words");
  expect("command: {start: []}", "names no program");
  expect("command: {start: [\"a\\0\"]}", "zero byte");
  expect("process: {env: {MUSTER_TOKEN: a}}", "Muster sets MUSTER_TOKEN");
  expect("process: {env: {A=b: c}}", "not a variable's name");
  expect("process: {env: {A: " + std::string(kMaxFleetSettingsBytes, 'a') + "}}", "above 256 KiB");
  expect("kubernetes: {namespace: ci}", "image is missing");
  expect("kubernetes: {image: ''}", "image is empty");
  expect("kubernetes: {image: i, namespace: a/b}", "not a namespace");
  expect("kubernetes: {image: i, kubeconfig: ~/.kube/config}", "write the path in full");
  expect("kubernetes: {image: i, pod: {tolerations: []}}", "one of: metadata, spec");
  expect("kubernetes: {image: i, pod: {spec: {a: " + std::string(kMaxPodDepth, '[') +
             std::string(kMaxPodDepth, ']') + "}}}",
         "nested more than");
  ExpectRefusal(std::string(kMaxTextBytes + 1, '#'), "above 4 MiB", 1);
}

TEST(FleetFile, WarnsOfProcessesThatWouldShareCards) {
  ExpectOnly(ParseFleet(WithWorker("gpu: 1")).warnings, 3, "", "the same cards");
}

TEST(FleetSettings, WhatCannotBeDecodedIsAnError) {
  for (const char* encoded :
       {"", "[]", R"({"provider":"nomad"})", R"({"provider":"process","env":3})"}) {
    EXPECT_FALSE(DecodeFleetSettings(encoded)) << encoded;
  }
}

}  // namespace
}  // namespace muster::config
