#include "base/limits.h"
#include "config/parsing.h"

namespace muster::config {
namespace {

using core::Quota;
using Properties = std::map<std::string, std::string>;

std::string WithProperties(const std::string& properties) {
  return Tree("{name: a, properties: {" + properties + "}}");
}

TEST(Meaning, RootIsInsertedUnlessItStandsAlone) {
  EXPECT_EQ(TreeOf("partitions: [{queues: []}]").queues.size(), 1U);
  EXPECT_TRUE(TreeOf("partitions: [{queues: [{name: ROOT}]}]").queues.at(0).is_parent);
  EXPECT_EQ(TreeOf("partitions: [{queues: [{name: Root}]}]").queues.size(), 1U);
  EXPECT_EQ(TreeOf("partitions: [{queues: [{name: A}]}]").queues.at(1).path, "root.a");
}

TEST(Meaning, GpusAreCountedInThousandths) {
  const auto max = [](const std::string& amounts) {
    return TreeOf(Tree("{name: a, resources: {max: {" + amounts + "}}}")).queues.at(1).settings.max;
  };
  EXPECT_EQ(max("nvidia.com/gpu: 3, gpu: 2"), (Quota{{"gpu", 2000}}));
  EXPECT_EQ(max("gpu: 7Ei"), (Quota{{"gpu", kMaxQuantity}}));
}

TEST(Meaning, NodeSortPolicy) {
  const auto sort = [](const std::string& policy) {
    const std::string text = WithPartitionKeys("nodesortpolicy: " + policy);
    ExpectClean(text);
    return TreeOf(text).node_sort;
  };
  EXPECT_EQ(sort(""), std::nullopt);
  EXPECT_EQ(sort("{}"), core::NodeSort());
  EXPECT_EQ(sort("{type: binpacking}"), core::NodeSort{.kind = core::NodeSort::Kind::kBinPacking});
  EXPECT_EQ(sort("{resourceweights: {vcore: 0.25, nvidia.com/gpu: 1e30, x: 1e-9, y: 0}}")->weights,
            (Quota{{"cpu", 250}, {"gpu", core::kMaxWeightMillis}, {"x", 1}, {"y", 0}}));
}

TEST(Meaning, Quantities) {
  const core::QueueSettings settings =
      TreeOf(Tree("{name: a, maxapplications: 0x10, resources: {guaranteed: {vcore: 500m, x: 0}, "
                  "max: {vcore: 1k, memory: ' 2 Gi ', nvidia.com/gpu: 0, cpu: 1, x: 7Ei}}}"))
          .queues.at(1)
          .settings;
  EXPECT_EQ(settings.max_jobs, 16);
  EXPECT_EQ(settings.guaranteed, (Quota{{"cpu", 500}}));
  EXPECT_EQ(settings.max,
            (Quota{{"cpu", 1'000'000}, {"memory", 2LL << 30}, {"gpu", 0}, {"x", kMaxQuantity}}));
  EXPECT_EQ(TreeOf(Tree("{name: a, resources: {max: {vcore: 0}}}")).queues.at(1).settings.max,
            Quota());
}

TEST(Meaning, PropertiesAreInheritedOrNot) {
  const Properties passed = {
      {"application.sort.policy", "fair"}, {"application.sort.priority", "disabled"},
      {"preemption.policy", "disabled"},   {"preemption.delay", "90s"},
      {"quota.preemption.delay", "25h"},   {"muster.max_ready", "5"},
      {"muster.max_arrivals", "0"}};
  Properties all = {{"priority.policy", "fence"},
                    {"priority.offset", "-7"},
                    {"muster.weight", "2.5"},
                    {"muster.rate", "0.3"}};
  all.insert(passed.begin(), passed.end());
  std::string text;
  for (const auto& [key, value] : all) text.append(key).append(": ").append(value).append(", ");
  const core::TreeConfig tree = TreeOf(
      Tree("{name: a, properties: {" + text + "}, queues: [{name: b, queues: [{name: c}]}]}"));
  EXPECT_EQ(PropertiesOf(QueueOf(tree, "root.a").settings), all);
  EXPECT_EQ(PropertiesOf(QueueOf(tree, "root.a.b.c").settings), passed);
  EXPECT_EQ(QueueOf(tree, "root.a").settings.start_interval, Duration(3'333'333));
  EXPECT_EQ(QueueOf(tree, "root.a").child_template, core::QueueSettings());
}

TEST(Meaning, AChildOverridesItsParent) {
  const auto child = [](const std::string& above, const std::string& own) {
    const std::string text =
        Tree("{name: a, properties: {" + own + "}}", "properties: {" + above + "},");
    return PropertiesOf(TreeOf(text).queues.at(1).settings);
  };
  const Properties fair = {{"application.sort.policy", "fair"}};
  EXPECT_EQ(child("preemption.policy: FENCE", ""), Properties());
  EXPECT_EQ(child("preemption.policy: disabled", "preemption.policy: default"), Properties());
  EXPECT_EQ(child("preemption.delay: 5s", "preemption.delay: soon"), Properties());
  EXPECT_EQ(child("muster.order: smallest", ""), (Properties{{"muster.order", "smallest"}}));
  EXPECT_EQ(child("muster.order: smallest", "application.sort.policy: fair"), fair);
  EXPECT_EQ(child("", "muster.order: fair, application.sort.policy: fifo"), fair);
  EXPECT_EQ(child("", "muster.order: x, application.sort.policy: fair"), fair);
  EXPECT_EQ(child("", "preemption.delay: 1m0.5s"), (Properties{{"preemption.delay", "60500ms"}}));
}

TEST(Meaning, TheNearestTemplateWinsWhole) {
  const core::TreeConfig tree =
      TreeOf(Tree("{name: a, parent: true}, {name: b, parent: true, childtemplate: "
                  "{resources: {max: {vcore: 1}}}}, {name: leaf}",
                  "childtemplate: {maxapplications: 3, properties: {priority.offset: 4}},"));
  EXPECT_EQ(QueueOf(tree, "root.a").child_template,
            (core::QueueSettings{.max_jobs = 3, .priority_offset = 4}));
  EXPECT_EQ(QueueOf(tree, "root.b").child_template, (core::QueueSettings{.max = {{"cpu", 1000}}}));
  EXPECT_EQ(QueueOf(tree, "root.leaf").settings, core::QueueSettings());
}

TEST(Meaning, Acls) {
  const auto acl = [](const std::string& text) {
    return TreeOf(Tree("{name: a, adminacl: '" + text + "'}")).queues.at(1).admins;
  };
  EXPECT_EQ(acl("ann,Bob dev"), (core::Acl{.users = {"ann", "Bob"}, .groups = {"dev"}}));
  EXPECT_EQ(acl(" dev"), (core::Acl{.groups = {"dev"}}));
  EXPECT_EQ(acl("ann,*"), (core::Acl{.users = {"ann"}}));
  EXPECT_EQ(acl(" "), core::Acl());
  EXPECT_TRUE(acl("ann *").everyone);
}

TEST(Meaning, Names) {
  for (const char* name : {"_a", "a:b#c/d.e@f-1", "host$"}) EXPECT_TRUE(IsUserName(name)) << name;
  for (const char* name : {"", "$", "1a", "a b", "a$b"}) EXPECT_FALSE(IsUserName(name)) << name;
  EXPECT_TRUE(IsGroupName("a:b.c-d_1"));
  for (const char* name : {"", "a@b", "a$", "-a"}) EXPECT_FALSE(IsGroupName(name)) << name;
}

TEST(Meaning, PartitionKeys) {
  const core::TreeConfig tree =
      TreeOf(WithPartitionKeys("limits: [{users: [u], maxresources: {vcore: 2}}]\n"
                               "  preemption: {enabled: no, quotapreemptionenabled: True}"));
  EXPECT_EQ(tree.queues[0].limits.at(0), (core::Limit{.users = {"u"}, .max = {{"cpu", 2000}}}));
  EXPECT_FALSE(tree.preemption);
  EXPECT_TRUE(tree.quota_preemption);
  EXPECT_EQ(tree.rules, std::vector<core::PlacementRule>(1, {core::RuleStep()}));
}

TEST(Meaning, Rules) {
  const core::PlacementRule rule =
      TreeOf(WithRules("{name: Tag, value: Team, create: true, parent: {name: fixed, value: Root},"
                       "filter: {type: Deny, users: ['^a'], groups: [dev, ops]}}"))
          .rules.at(0);
  ASSERT_EQ(rule.size(), 2U);
  EXPECT_EQ(rule[0].value, "team");
  EXPECT_EQ(rule[0].filter,
            (core::RuleFilter{.denies = true, .groups = {"dev", "ops"}, .user_pattern = "^a"}));
  EXPECT_EQ(rule[1], (core::RuleStep{.kind = core::RuleStep::Kind::kFixed, .value = "root"}));
  ExpectClean(WithRules("{name: fixed, value: LEAF}"));
  ExpectClean(WithRules("{name: user, parent: {name: fixed, value: team}}"));
  ExpectClean(WithRules("{name: fixed, value: rooted, create: y, parent: {name: user}}"));
}

TEST(Meaning, AFilterThatLosesAllItsNamesDoesNotHitEveryone) {
  const core::TreeConfig tree = TreeOf(WithRules("{name: user, filter: {users: [a*, b*]}}"));
  EXPECT_NE(tree.rules.at(0).at(0).filter, core::RuleFilter());
}

TEST(Warnings, Properties) {
  const auto expect = [](const std::string& property, std::string_view words) {
    ExpectWarning(WithProperties(property), 3, "root.a", words);
  };
  expect("x: y", "unknown property");
  expect("muster.wieght: 1", "write \"muster.weight\"");
  expect("application.sort.policy: stateaware", "as fifo");
  expect("application.unschedasks.backoff.delay: 1s", "no effect");
  expect("quota.preemption.delay: 1s", "quotapreemptionenabled");
  for (const std::string bad :
       {"application.sort.policy: Fair", "priority.offset: 2147483648", "preemption.delay: 0s",
        "preemption.delay: 1d", "muster.weight: 1000001", "muster.weight: nan", "muster.rate: 0",
        "muster.max_ready: 0", "muster.max_arrivals: -1"}) {
    expect(bad, "its default holds");
    EXPECT_EQ(TreeOf(WithProperties(bad)).queues.at(1).settings, core::QueueSettings());
  }
}

TEST(Warnings, Queues) {
  const auto expect = [](const std::string& keys, std::string_view words) {
    ExpectWarning(Tree("{name: a, " + keys + "}"), 3, "root.a", words);
  };
  expect("resources: {max: {vcore: 0}}", "all 0");
  expect("resources: {max: {cpu: 1}}", "write vcore");
  expect("resources: {max: {mem: 1G}}", "write memory");
  expect("resources: {max: {hugepages-2Mi: 1}}", "tasks that ask");
  expect("resources: {max: {memory: 8000}}", "write 8000M");
  expect("resources: {max: {gpu: 1, nvidia.com/gpu: 2}}", "one type");
  expect("submitacl: 'ann,*'", "longer list");
  expect("submitacl: ' a.b'", "dropped");
  expect("submitacl: 'ann, bob'", "stray comma");
  expect("parent: false, queues: [{name: b}]", "is a parent");
  expect("childtemplate: {maxapplications: 1}", "a leaf ignores");
  expect("parent: true, maxapplications: 1, childtemplate: {maxapplications: 2}", "above");
  expect("parent: true, resources: {max: {x: 1}}, childtemplate: {resources: {max: {x: 2}}}",
         "above the queue's max");
  ExpectWarning(Tree("{name: a, parent: true, resources: {max: {x: 1}}}",
                     "childtemplate: {resources: {max: {x: 2}}},"),
                2, "root.a", "a template of its own");
}

TEST(Warnings, Preserved) {
  ExpectWarning(Tree("{name: preserved}"), 3, "root.preserved", "always a parent");
  EXPECT_TRUE(TreeOf(Tree("{name: preserved}")).queues.at(1).is_parent);
  ExpectClean(Tree("{name: preserved, parent: true, properties: {muster.weight: 0}}"));
}

TEST(Warnings, PartitionsAndRules) {
  ExpectWarning(WithPartitionKeys("nodesortpolicy: {resourceweights: {cpu: 1}}"), 4, "", "vcore");
  ExpectWarning(WithPartitionKeys("usergroupresolver: {type: os}"), 4, "", "token");
  ExpectWarning(WithPartitionKeys("name: other"), 1, "", "no partition default");
  ExpectWarning(Tree("") + "checksum: abc", 4, "", "checksum");
  ExpectWarning("partitions: []", 1, "", "would drain");
  ExpectWarning("partitions:\n- queues: [{name: a}]", 2, "", "only administrators");
  ExpectWarning(WithRules("{name: user, value: x}"), 4, "", "ignores its value");
  ExpectWarning(WithRules("{name: user, filter: {users: [a, b*]}}"), 4, "", "dropped");
  ExpectWarning(WithRules("{name: user, filter: {type: deny}}"), 4, "", "denies everyone");
  ExpectWarning(WithRules("{name: user, create: true, parent: {name: fixed, value: x}}"), 4,
                "root.x", "does not match");
}

}  // namespace
}  // namespace muster::config
