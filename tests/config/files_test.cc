#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "base/file.h"
#include "config/parsing.h"

namespace muster::config {
namespace {

const char* const kClean = R"(partitions:
  - queues:
      - name: a
        submitacl: "*"
        resources:
          max:
            vcore: 2
)";

std::string Replace(std::string_view text, char from, std::string_view to) {
  std::string replaced;
  for (const char c : text) replaced += c == from ? to : std::string_view(&c, 1);
  return replaced;
}

// `text` starts on line 4.
std::string InConfigMap(std::string_view text, const std::string& key = "queues.yaml") {
  return "kind: ConfigMap\ndata:\n  " + key + ": |\n    " + Replace(text, '\n', "\n    ") + "\n";
}

std::filesystem::path SourceRoot() { return MUSTER_CHECKOUT; }

std::vector<std::string> Split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

TEST(Files, VariantsGiveTheCleanResult) {
  const std::string clean = kClean;
  for (const std::string& text :
       {Replace(clean, '\n', "\r\n"), Replace("# Ours\n" + clean, '\n', "\r"),
        "\xEF\xBB\xBF" + clean, Replace(clean, '\n', "\n \t\n\n"),
        clean.substr(0, clean.size() - 1), "---\n" + clean + "---\n", InConfigMap(clean),
        "\xEF\xBB\xBF" + Replace(InConfigMap(clean), '\n', "\r\n"),
        InConfigMap(clean, "mine.yaml") + "  service.policyGroup: mine\n"}) {
    ExpectClean(text);
    EXPECT_EQ(TreeOf(text), TreeOf(clean)) << text;
  }
}

TEST(Files, ConfigMaps) {
  ExpectError(InConfigMap(Tree("{name: a, colour: red}")), 6, "root.a", "unknown key");
  ExpectError(InConfigMap("\npartitions:\n- a: b\n   c: d"), 7, "", "not well-formed");
  ExpectError("data:\n  queues.yaml: \"partitions:\\n- name: a\"\n", 2, "", "no queues");
  ExpectError("kind: ConfigMap\nbinaryData:\n  queues.yaml.gz: H4sI\n", 3, "", "gunzip");
  ExpectError(InConfigMap(kClean, "other.yaml"), 2, "", "has no queues.yaml");
  ExpectError("kind: Secret\n", 1, "", "give a ConfigMap");
  ExpectWarning(InConfigMap(kClean) + "  log.level: INFO\n", 12, "", "is ignored");
}

TEST(Files, OnlyTheFirstDocumentIsRead) {
  ExpectWarning(std::string(kClean) + "---\nnonsense: 1\n", 9, "", "only the first");
}

TEST(Files, EmptyTextSelectsTheBuiltInTree) {
  const core::TreeConfig built_in =
      TreeOf(Tree("") + "  placementrules: [{name: tag, value: namespace, create: true}]");
  for (const std::string& text : {std::string(), std::string(" \n# none\n"), InConfigMap("")}) {
    ExpectWarning(text, 1, "", "built-in");
    EXPECT_EQ(TreeOf(text), built_in);
  }
}

TEST(Files, AnchorsAndMergeKeys) {
  EXPECT_EQ(TreeOf(Tree("&a {name: a, maxapplications: 1, resources: &r {max: {x: 1}}},"
                        "&b {name: b, maxapplications: 2, parent: true, resources: *r},"
                        "{<<: [*a, *b], name: c}")),
            TreeOf(Tree("{name: a, maxapplications: 1, resources: {max: {x: 1}}},"
                        "{name: b, maxapplications: 2, parent: true, resources: {max: {x: 1}}},"
                        "{name: c, maxapplications: 1, parent: true, resources: {max: {x: 1}}}")));
  ExpectError(Tree("{name: a, <<: b}"), 3, "", "merged");
}

TEST(Files, FindingsAreDescribedWithTheirPlace) {
  EXPECT_EQ(Describe("q.yaml", {12, "root.a", "bad"}), "q.yaml:12: root.a: bad");
  EXPECT_EQ(Describe("q.yaml", {1, "", "bad"}), "q.yaml:1: bad");
}

TEST(Files, TheExampleIsClean) {
  ExpectClean(ReadFile(SourceRoot() / "examples/queues.yaml").value());
}

TEST(Files, TheCorpusGetsItsVerdictsAndQueues) {
  const std::filesystem::path folder = SourceRoot() / "../shared/data/queue-configs";
  std::ifstream index(folder / "index.tsv");
  if (!index) GTEST_SKIP() << "there is no corpus at " << folder;
  std::string row;
  std::getline(index, row);
  int files = 0;
  for (; std::getline(index, row); ++files) {
    const std::vector<std::string> columns = Split(row, '\t');
    SCOPED_TRACE(columns.at(0));
    const QueueFile file = ParseQueueFile(ReadFile(folder / columns.at(0)).value());
    EXPECT_EQ(file.errors.empty() ? "valid" : "invalid", columns.at(4)) << Listed(file.errors);
    if (file.partitions.empty()) continue;
    // The index lists the first partition's queues.
    std::set<std::string> paths;
    for (const core::QueueConfig& queue : file.partitions[0].tree.queues) paths.insert(queue.path);
    const std::vector<std::string> expected = Split(columns.at(6), ',');
    EXPECT_EQ(paths, std::set(expected.begin(), expected.end()));
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace muster::config
