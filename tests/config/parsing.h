#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "config/queue_file.h"

namespace muster::config {

// A file whose root is open to all. Line 2 has root's further keys, and line 3 starts `children`.
inline std::string Tree(std::string_view children, std::string_view root_keys = "") {
  return "partitions:\n- queues: [{name: root, submitacl: '*', " + std::string(root_keys) +
         " queues: [\n" + std::string(children) + "]}]\n";
}

// A file with a leaf, a parent and a team with one child. `keys` are the partition's, from line 4.
inline std::string WithPartitionKeys(std::string_view keys) {
  return Tree("{name: Leaf}, {name: parent, parent: true}, {name: team, queues: [{name: a}]}") +
         "  " + std::string(keys) + "\n";
}

inline std::string WithRules(std::string_view rules) {
  return WithPartitionKeys("placementrules: [" + std::string(rules) + "]");
}

inline std::string Listed(const std::vector<Finding>& findings) {
  std::string text;
  for (const Finding& finding : findings) text += Describe("f", finding) + "\n";
  return text;
}

inline core::TreeConfig TreeOf(std::string_view text) {
  const QueueFile file = ParseQueueFile(text);
  EXPECT_EQ(Listed(file.errors), "") << text;
  return file.partitions.at(0).tree;
}

inline core::QueueConfig QueueOf(const core::TreeConfig& tree, std::string_view path) {
  const auto found = std::ranges::find(tree.queues, path, &core::QueueConfig::path);
  return tree.queues.at(found - tree.queues.begin());
}

inline void ExpectOnly(const std::vector<Finding>& findings, int line, std::string_view queue,
                       std::string_view words) {
  ASSERT_EQ(findings.size(), 1U) << "wanted: " << words << "\n" << Listed(findings);
  EXPECT_EQ(findings[0].line, line) << Listed(findings);
  EXPECT_EQ(findings[0].queue, queue) << Listed(findings);
  EXPECT_TRUE(findings[0].message.contains(words)) << words << "\n" << Listed(findings);
}

// That there is this error and no other.
inline void ExpectError(std::string_view text, int line, std::string_view queue,
                        std::string_view words) {
  const QueueFile file = ParseQueueFile(text);
  ExpectOnly(file.errors, line, queue, words);
  EXPECT_TRUE(file.partitions.empty());
}

// That the file is valid, with this warning and no other.
inline void ExpectWarning(std::string_view text, int line, std::string_view queue,
                          std::string_view words) {
  const QueueFile file = ParseQueueFile(text);
  EXPECT_EQ(Listed(file.errors), "");
  ExpectOnly(file.warnings, line, queue, words);
}

inline void ExpectClean(std::string_view text) {
  const QueueFile file = ParseQueueFile(text);
  EXPECT_EQ(Listed(file.errors) + Listed(file.warnings), "") << text;
}

}  // namespace muster::config
