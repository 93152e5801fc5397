#include "config/queue_file.h"

#include <algorithm>

#include "config/bounds.h"
#include "config/config_map.h"
#include "config/document.h"
#include "config/node_sort.h"
#include "config/queues.h"
#include "config/report.h"
#include "config/rules.h"
#include "config/strict.h"
#include "config/tree_checks.h"

namespace muster::config {
namespace {

using Partition = QueueFile::Partition;

constexpr std::string_view kDefaultPartition = "default";

Partition BuiltInPartition() {
  const core::QueueConfig root{
      .path = std::string(core::kRootQueue), .is_parent = true, .submitters = {.everyone = true}};
  const core::RuleStep by_namespace{
      .kind = core::RuleStep::Kind::kTag, .value = "namespace", .create = true};
  return {.name = std::string(kDefaultPartition),
          .tree = {.queues = {root}, .rules = {core::PlacementRule{by_namespace}}}};
}

// Empty if it is in error.
std::string ReadPartitionName(const Fields& fields, const Report& report) {
  const Value value = fields["name"];
  const std::optional<std::string> name = ReadText(value, report);
  if (!name && (value || !fields.intact())) return "";
  if (!name || name->empty()) return std::string(kDefaultPartition);
  // It names a directory.
  if (core::IsQueueName(*name) && !name->contains('/')) return Lower(*name);
  report.Error(value.line,
               "{} is not a partition name; write 1 to 64 letters, digits or any of _:#@-",
               Quoted(*name));
  return "";
}

void CheckResolver(const Value& value, const Report& report) {
  if (!value) return;
  ReadText(Fields(value, {"type"}, report)["type"], report);
  report.Warn(value.line, "usergroupresolver has no effect; give each token its groups instead");
}

bool AdmitsAnyone(const core::QueueConfig& queue) {
  return !core::IsWithin(queue.path, core::kPreservedQueue) &&
         (queue.submitters != core::Acl() || queue.admins != core::Acl());
}

Partition ReadPartition(const Value& value, const Report& report) {
  const std::size_t errors_before = report.errors();
  const Fields fields(value,
                      {"name", "queues", "placementrules", "limits", "preemption", "nodesortpolicy",
                       "usergroupresolver"},
                      report);
  Partition partition{.name = ReadPartitionName(fields, report)};
  CheckResolver(fields["usergroupresolver"], report);

  core::TreeConfig& tree = partition.tree;
  tree.node_sort = ReadNodeSort(fields["nodesortpolicy"], report);
  const Fields preemption(fields["preemption"], {"enabled", "quotapreemptionenabled"}, report);
  tree.preemption = ReadFlag(preemption["enabled"], report).value_or(true);
  tree.quota_preemption = ReadFlag(preemption["quotapreemptionenabled"], report).value_or(false);

  if (!fields["queues"] && fields.intact()) {
    report.Error(fields["queues"].line,
                 "this partition has no queues; add \"queues: [{{name: root}}]\"");
  }
  WrittenTree written =
      ReadQueues(fields["queues"], fields["limits"], tree.quota_preemption, report);
  CheckTree(written.root, report);
  tree.queues = Flatten(std::move(written.root));
  const std::size_t known = written.shape_is_known ? tree.queues.size() : 0;
  tree.rules = ReadRules(fields["placementrules"], std::span(tree.queues).first(known), report);

  if (report.errors() == errors_before && std::ranges::none_of(tree.queues, AdmitsAnyone)) {
    report.Warn(value.line,
                "no ACL in the partition {} admits anyone, so only administrators can submit; to "
                "admit everyone give root submitacl: \"*\"",
                partition.name);
  }
  return partition;
}

std::vector<Partition> ReadPartitions(const Value& root, const Report& report) {
  const Fields fields(root, {"partitions", "checksum"}, report);
  if (ReadText(fields["checksum"], report)) {
    report.Warn(fields["checksum"].line, "checksum is not checked; remove it");
  }
  const int line = fields["partitions"].line;
  const std::vector<Value> items = ReadList(fields["partitions"], report);
  if (items.size() > kMaxPartitions) {
    report.Error(items[kMaxPartitions].line, "there are more than {} partitions; merge some",
                 kMaxPartitions);
    return {};
  }
  std::vector<Partition> partitions;
  std::map<std::string, int> lines;
  for (const Value& item : items) {
    const std::string& name = partitions.emplace_back(ReadPartition(item, report)).name;
    if (const auto [first, is_new] = lines.emplace(name, item.line); !is_new && !name.empty()) {
      report.Error(item.line, "the partition {} is also at line {}, ignoring case; rename one",
                   name, first->second);
    }
  }
  if (report.errors() > 0) return {};
  if (partitions.empty()) {
    report.Warn(line, "there are no partitions, so every partition would drain; add one");
  } else if (!lines.contains(std::string(kDefaultPartition))) {
    report.Warn(line, "there is no partition default, which is for jobs that name none; add it");
  }
  return partitions;
}

std::vector<Partition> ReadFileText(std::string_view text, const Report& report) {
  if (text.size() > kMaxTextBytes) {
    report.Error(1, "the file is above {} MiB; shorten it with anchors or child templates",
                 kMaxTextBytes / kMiB);
    return {};
  }
  std::optional<Document> document = LoadDocument(text, {}, report);
  if (document && IsKubernetesObject(document->root)) {
    document = OpenConfigMap(document->root, report);
  }
  if (!document) return {};
  if (!document->is_blank) return ReadPartitions(document->root, report);
  report.Warn(1,
              "the file is empty, which selects YuniKorn's built-in tree: anyone may submit, to a "
              "queue named by the tag namespace; write partitions to choose otherwise");
  return {BuiltInPartition()};
}

}  // namespace

QueueFile ParseQueueFile(std::string_view text) {
  Findings errors;
  Findings warnings;
  std::vector<Partition> partitions = ReadFileText(text, Report(errors, warnings));
  if (errors.count() > 0) partitions.clear();
  return {.partitions = std::move(partitions),
          .errors = std::move(errors).InOrderOfLine(),
          .warnings = std::move(warnings).InOrderOfLine()};
}

std::string Describe(std::string_view file_name, const Finding& finding) {
  return fmt::format("{}:{}: {}{}{}", file_name, finding.line, finding.queue,
                     finding.queue.empty() ? "" : ": ", finding.message);
}

}  // namespace muster::config
