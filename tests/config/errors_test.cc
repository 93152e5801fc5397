#include "config/parsing.h"

namespace muster::config {
namespace {

TEST(Errors, MalformedYaml) {
  ExpectError("partitions:\n- name: a\n   queues: []\n", 3, "", "not well-formed");
  ExpectError("partitions:\n- queues:\n  - name: a\n    submitacl: *\n", 4, "", "in quotes");
  ExpectError("partitions:\n- queues:\n  - name: \"a\n  - name: b\n", 3, "", "never closed");
  ExpectError("partitions:\n- queues:\n\t- name: a\n", 3, "", "tabs");
  ExpectError("partitions:\n- name: a\n\tqueues: []\n", 3, "", "tabs");
  ExpectError(std::string("p\0a\0", 4), 1, "", "UTF-8");
}

TEST(Errors, UnknownAndRepeatedKeys) {
  ExpectError(Tree("{name: a, colour: red}"), 3, "root.a", "use one of: name, parent");
  ExpectError(Tree("{name: a, resources: {guarenteed: {}}}"), 3, "root.a", "write \"guaranteed\"");
  ExpectError(Tree("{name: a,\n name: b}"), 4, "root.a", "repeated from line 3");
  ExpectError(Tree("{name: a, properties: {x: 1,\n x: 2}}"), 4, "root.a", "repeated");
}

TEST(Errors, WrongShapes) {
  ExpectError("just words", 1, "", "must be a mapping");
  ExpectError(WithPartitionKeys("nodesortpolicy: fair"), 4, "", "must be a mapping");
  ExpectError(Tree("{name: a, queues: b}"), 3, "root.a", "must be a list");
  ExpectError(Tree("{name: a, submitacl: [ann]}"), 3, "root.a", "must be one value");
  ExpectError(Tree("{name: a, parent: maybe}"), 3, "root.a", "true or false");
  ExpectError(Tree("{name: a, maxapplications: -1}"), 3, "root.a", "not negative");
  ExpectError(Tree("{name: a, maxapplications: '1'}"), 3, "root.a", "remove the quotes");
}

TEST(Errors, Partitions) {
  ExpectError("partitions:\n- queues: []\n- {name: DEFAULT, queues: []}", 3, "", "also at line 2");
  ExpectError("partitions:\n- name: a\n", 2, "", "has no queues");
  ExpectError("partitions:\n- name: a\n  queues:\n", 3, "", "has no queues");
  ExpectError("partitions:\n- {name: a/b, queues: []}", 2, "", "not a partition name");
  ExpectError("partitions:\n- {name: .., queues: []}", 2, "", "not a partition name");
}

TEST(Errors, ResourcesOnRoot) {
  ExpectError(Tree("", "resources: {max: {}},"), 2, "root", "root cannot have resources");
  ExpectClean(Tree("", "resources: {},"));
}

TEST(Errors, QueueNames) {
  ExpectError(Tree("{name: a.b}"), 3, "root.a.b", "nesting");
  ExpectError(Tree("{name: a b}"), 3, "root.a b", "not a queue name");
  ExpectError(Tree("{parent: true}"), 3, "root", "no name");
  ExpectError(Tree("{name: a},\n{name: A}"), 4, "root.a", "sibling at line 3");
}

TEST(Errors, Acls) {
  ExpectError(Tree("{name: a, submitacl: a b c}"), 3, "root.a", "two fields");
  ExpectError(Tree("{name: a, adminacl: 'a  b'}"), 3, "root.a", "one space");
  ExpectError(Tree("{name: a, adminacl: ' a b'}"), 3, "root.a", "one space");
}

TEST(Errors, Quantities) {
  for (const std::string text : {"0.5G", "-1", "+1", "1e3", "1K", "1GB", "1m", "8Ei", "''"}) {
    ExpectError(Tree("{name: a, resources: {max: {memory: " + text + "}}}"), 3, "root.a",
                "the quantity");
  }
  ExpectError(Tree("{name: a, resources: {max: {vcore: 10P}}}"), 3, "root.a", "too large");
  ExpectError(Tree("{name: a, resources: {max: {cpu: 500m}}}"), 3, "root.a", "suffix");
  ExpectError(Tree("", "limits: [{users: [u], maxresources: {vcore: x}}],"), 2, "root", "quantity");
  ExpectError(Tree("", "childtemplate: {resources: {max: {vcore: x}}},"), 2, "root", "quantity");
  TreeOf(Tree("{name: a, childtemplate: {resources: {max: {vcore: x}}}}"));
}

TEST(Errors, GuaranteesAndMaxima) {
  ExpectError(Tree("{name: a, resources: {max: {vcore: 1},\n guaranteed: {vcore: 2}}}"), 4,
              "root.a", "above the max of 1 (line 3)");
  ExpectError(Tree("{name: a, resources: {max: {cpu: 1}}, queues: [{name: b, queues: [\n"
                   "{name: c, resources: {max: {cpu: 2}}}]}]}"),
              4, "root.a.b.c", "ancestor's max");
  const std::string children =
      "}, queues: [\n{name: b, resources: {guaranteed: {vcore: 2}}},"
      "{name: c, queues: [{name: d, resources: {guaranteed: {vcore: 500m}}}]}]}";
  ExpectError(Tree("{name: a, resources: {guaranteed: {vcore: 2}" + children), 3, "root.a",
              "2500m, above the guarantee");
  ExpectError(Tree("{name: a, resources: {max: {vcore: 2}" + children), 3, "root.a",
              "2500m, above the max");
  ExpectClean(Tree("{name: a, resources: {max: {vcore: 2500m}, guaranteed: {x: 1}" + children));
}

TEST(Errors, MaxApplications) {
  for (const std::string key : {"", ", maxapplications: 0", ", maxapplications: 3"}) {
    ExpectError(Tree("{name: a" + key + "}", "maxapplications: 2,"), 3, "root.a", "parent's is 2");
  }
}

TEST(Errors, PartitionLimitsDifferFromRoots) {
  const std::string file = Tree("", "limits: [{users: [u], maxresources: {vcore: 1}}],");
  ExpectClean(file + "  limits: [{users: [u], maxresources: {vcore: 1}}]");
  ExpectError(file + "  limits: [{users: [u], maxresources: {vcore: 1000m}}]", 4, "root", "differ");
}

TEST(Errors, Limits) {
  const auto expect = [](const std::string& limit, std::string_view words) {
    ExpectError(Tree("{name: a, maxapplications: 5, resources: {max: {vcore: 5}}, limits: [\n{" +
                     limit + "}]}"),
                4, "root.a", words);
  };
  expect("maxapplications: 1", "names nobody");
  expect("users: [1st], maxapplications: 1", "not a user name");
  expect("groups: [a@b], maxapplications: 1", "not a group name");
  expect("users: [u, u], maxapplications: 1", "already has a limit");
  expect("users: ['*', u], maxapplications: 1", "put \"*\" last");
  expect("groups: ['*', g], maxapplications: 1", "put \"*\" last");
  expect("groups: ['*'], maxapplications: 1", "needs a named group");
  expect("users: [u]", "limits nothing");
  expect("users: [u], maxresources: {vcore: 0}", "all 0");
  expect("users: [u], maxresources: {vcore: 6}", "above the queue's max");
  expect("users: [u], maxapplications: 6", "above the queue's");
}

TEST(Errors, LimitsLooserThanAncestors) {
  const auto file = [](const std::string& limit) {
    return Tree("{name: a, queues: [{name: b, limits: [{" + limit + "}]}]}",
                "limits: [{users: [big], groups: [g], maxresources: {vcore: 9}},"
                "{users: ['*'], maxapplications: 2}],");
  };
  ExpectClean(file("users: [big], maxapplications: 50"));
  ExpectError(file("groups: [g], maxresources: {vcore: 10}"), 3, "root.a.b", "vcore to at most 9");
  ExpectError(file("users: [u], maxapplications: 3"), 3, "root.a.b", "at most 2");
  ExpectError(file("users: [u], maxresources: {vcore: 1}"), 3, "root.a.b", "at most 2");
}

TEST(Errors, Rules) {
  ExpectError(WithRules("{name: 'a b'}"), 4, "", "no rule");
  ExpectError(WithRules("{name: recovery}"), 4, "", "no rule");
  ExpectError(WithRules("{name: provded}"), 4, "", "write provided");
  ExpectError(WithRules("{create: true}"), 4, "", "no name");
  ExpectError(WithRules("{name: tag}"), 4, "", "no value");
  ExpectError(WithRules("{name: fixed}"), 4, "", "no value");
  ExpectError(WithRules("{name: fixed, value: a..b}"), 4, "", "not a queue path");
  ExpectError(WithRules("{name: fixed, value: root.leaf, parent: {name: user}}"), 4, "", "full");
  ExpectError(WithRules("{name: fixed, value: root.a, parent: {name: fixed, value: team}}"), 4, "",
              "full path");
  ExpectError(WithRules("{name: user, filter: {type: block}}"), 4, "", "allow or deny");
  ExpectError(WithRules("{name: user, filter: {users: ['*']}}"), 4, "", "regular expression");
  ExpectError(WithRules("{name: user, filter: {groups: [a b]}}"), 4, "", "neither a name");
}

TEST(Errors, FixedPaths) {
  ExpectError(WithRules("{name: fixed, value: leaf.x, create: true}"), 4, "root.leaf.x", "a leaf");
  ExpectError(WithRules("{name: fixed, value: x}"), 4, "root.x", "does not exist");
  ExpectError(WithRules("{name: fixed, value: parent}"), 4, "root.parent", "is a parent");
  ExpectError(WithRules("{name: user, parent: {name: fixed, value: leaf}}"), 4, "root.leaf",
              "a leaf");
}

TEST(Errors, NodeSortPolicy) {
  ExpectError(WithPartitionKeys("nodesortpolicy: {type: Fair}"), 4, "", "fair or binpacking");
  ExpectError(WithPartitionKeys("nodesortpolicy: {resourceweights: {vcore: -0.5}}"), 4, "",
              "not negative");
}

TEST(Errors, PreservedIsMusters) {
  ExpectError(Tree("{name: Preserved, queues: [\n{name: a}]}"), 4, "root.preserved.a", "Muster");
  ExpectError(WithRules("{name: fixed, value: preserved.a, create: true}"), 4, "root.preserved.a",
              "no submissions");
}

TEST(Errors, OneMistakeIsOneError) {
  ExpectError(Tree("{name: a, maxApplications: 1}", "maxapplications: 2,"), 3, "root.a",
              "write \"maxapplications\"");
  ExpectError(Tree("{name: a, maxapplications: x}", "maxapplications: 2,"), 3, "root.a", "number");
  ExpectError(Tree("{Name: a}"), 3, "root.a", "write \"name\"");
  ExpectError(
      Tree("{name: a, children: [{name: b}]}") + "  placementrules: [{name: fixed, value: a.b}]", 3,
      "root.a", "unknown key");
  ExpectError(Tree("{name: a, resources: {max: {x: 4}, guaranteed: {x: 4}}, queues: [\n"
                   "{name: b, resources: {max: {x: 2}, guaranteed: {x: 20}}}]}"),
              4, "root.a.b", "above the max");
}

TEST(Errors, AllComeInOneRunInOrderOfLine) {
  const QueueFile file = ParseQueueFile(
      Tree("{name: a, resources: {max: {x: 1}, guaranteed: {x: 2}}},\n{name: b, colour: red},\n"
           "{name: c, adminacl: a b c}") +
      "  nodesortpolicy: {type: x}");
  ASSERT_EQ(file.errors.size(), 4U) << Listed(file.errors);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(file.errors[i].line, 3 + i);
}

std::string Repeat(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

std::string Numbered(std::string_view before, std::string_view after, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all.append(before).append(std::to_string(i)).append(after);
  return all;
}

TEST(Bounds, Size) {
  ExpectError(Repeat("####", 1 << 20) + "#", 1, "", "4 MiB");
  ExpectClean(Tree(Numbered("{name: q", "},\n", 9999)));
  ExpectError(Tree(Numbered("{name: q", "},\n", 10'500)), 10'002, "root.q9999", "10000 queues");
  const std::string partitions = "partitions:\n" + Numbered("- {queues: [], name: p", "}\n", 64);
  EXPECT_EQ(ParseQueueFile(partitions).partitions.size(), 64U);
  ExpectError(partitions + "- queues: []", 66, "", "64 partitions");
  ExpectError(Tree("{name: a, resources: {max: {" + Numbered("t", ": 1,", 65) + "}}}"), 3, "root.a",
              "at most 64");
}

TEST(Bounds, Depth) {
  const auto queues = [](int n) {
    return Tree(Repeat("{name: q, queues: [", n) + Repeat("]}", n));
  };
  ExpectClean(queues(31));
  ExpectError(queues(32), 3, "root" + Repeat(".q", 32), "32 deep");
  ExpectError(queues(5000), 3, "", "nested");
  const auto rule = [](int n) {
    return WithRules(Repeat("{name: user, parent: ", n) + "{name: user}" + Repeat("}", n));
  };
  ExpectClean(rule(16));
  ExpectError(rule(17), 4, "", "16 parents");
}

TEST(Bounds, Aliases) {
  ExpectError("partitions:\n- queues: &q\n  - name: a\n    queues: *q\n", 4, "", "its own anchor");
  std::string doubling = "[&a0 x";
  for (int i = 1; i < 80; ++i) {
    const std::string last = "*a" + std::to_string(i - 1);
    doubling.append(", &a" + std::to_string(i) + " [").append(last + ", ").append(last + "]");
  }
  ExpectError(doubling + "]", 1, "", "aliases expanded");
}

TEST(Bounds, Findings) {
  const QueueFile file = ParseQueueFile(Tree(Numbered("{colour: red, name: q", "},\n", 1200)));
  ASSERT_EQ(file.errors.size(), 1001U);
  EXPECT_TRUE(file.errors.back().message.starts_with("200 more"));
}

}  // namespace
}  // namespace muster::config
