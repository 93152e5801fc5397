#include "config/queues.h"

#include <map>

#include "config/acl.h"
#include "config/bounds.h"
#include "config/properties.h"
#include "config/strict.h"

namespace muster::config {
namespace {

Fields QueueFields(const Value& value, const Report& report) {
  return {value,
          {"name", "parent", "queues", "resources", "maxapplications", "properties", "submitacl",
           "adminacl", "childtemplate", "limits"},
          report};
}

// In lower case. It reports nothing, since findings about a queue need its name first.
std::string PeekName(const Value& queue) {
  Findings unheard;
  const Report silent(unheard, unheard);
  return Lower(ReadText(QueueFields(queue, silent)["name"], silent).value_or(""));
}

enum class Holder : std::uint8_t { kRoot, kQueue, kTemplate, kUnusedTemplate };

WrittenQuota ReadQuota(const Fields& fields, Holder holder, const Report& report) {
  WrittenQuota quota{.max_jobs_line = fields["maxapplications"].line};
  std::size_t errors_before = report.errors();
  quota.max_jobs = ReadCount(fields["maxapplications"], report).value_or(0);
  quota.max_jobs_is_known = fields.intact() && report.errors() == errors_before;

  const Fields resources(fields["resources"], {"guaranteed", "max"}, report);
  if (holder == Holder::kRoot) {
    if (resources["guaranteed"] || resources["max"]) {
      report.Error(fields["resources"].line,
                   "root cannot have resources, as it is the whole pool; move them to a child");
    }
    return quota;
  }
  const Report bad_quantities = holder == Holder::kUnusedTemplate ? report.Lenient() : report;
  errors_before = report.errors();
  quota.guaranteed = ReadAmounts(resources["guaranteed"], report, bad_quantities);
  quota.guaranteed_is_known = resources.intact() && report.errors() == errors_before;

  errors_before = report.errors();
  quota.max = ReadAmounts(resources["max"], report, bad_quantities);
  if (!quota.max.empty() && AllZero(quota.max) && report.errors() == errors_before) {
    report.Warn(resources["max"].line,
                "a max that is all 0 is dropped, and limits nothing; to forbid a type, list "
                "another that is above 0");
  }
  return quota;
}

void ApplyQuota(const WrittenQuota& quota, core::QueueSettings& settings) {
  settings.guaranteed = ToQuota(quota.guaranteed);
  std::erase_if(settings.guaranteed, [](const auto& entry) { return entry.second == 0; });
  if (!AllZero(quota.max)) settings.max = ToQuota(quota.max);
  settings.max_jobs = quota.max_jobs;
}

void AdoptPartitionLimits(const Value& value, bool root_is_intact, const Report& report,
                          WrittenQueue& root) {
  const std::size_t errors_before = report.errors();
  WrittenLimits limits = ReadLimits(value, report);
  if (root.limits.entries.empty()) {
    root.limits = std::move(limits);
  } else if (root_is_intact && report.errors() == errors_before && !limits.entries.empty() &&
             !Identical(limits, root.limits)) {
    report.Error(value.line,
                 "the partition's limits differ from root's; keep only one of the lists");
  }
}

class TreeReader {
 public:
  TreeReader(bool quota_preemption, Report report)
      : quota_preemption_(quota_preemption), report_(std::move(report)) {}

  WrittenTree Read(const Value& queues, const Value& limits) {
    const std::vector<Value> top = ReadQueueList(queues, report_);
    WrittenQueue root{.line = queues.line,
                      .config = {.path = std::string(core::kRootQueue), .is_parent = true}};
    const Report report = report_.About(root.config.path);
    const std::size_t errors_before = report.errors();
    const std::string only_name = top.size() == 1 ? PeekName(top[0]) : "";
    // A lone queue with no name is more likely to be root than not.
    if (top.size() == 1 && (only_name == core::kRootQueue || only_name.empty())) {
      root.line = top[0].line;
      ReadQueue(top[0], nullptr, 1, root);
    } else {
      ReadChildren(top, 1, root);
      for (const WrittenQueue& child : root.children) {
        if (child.config.path != "root.root") continue;
        report.Warn(child.line,
                    "as it has siblings, this queue is root.root; indent them under it");
      }
    }
    AdoptPartitionLimits(limits, report.errors() == errors_before, report, root);
    return {.root = std::move(root), .shape_is_known = shape_is_known_ && bool(queues)};
  }

 private:
  std::vector<Value> ReadQueueList(const Value& value, const Report& report) {
    if (value && value.node->kind != Element::Kind::kList) shape_is_known_ = false;
    return ReadList(value, report);
  }

  void ReadChildren(const std::vector<Value>& items, std::size_t depth, WrittenQueue& parent) {
    std::map<std::string, int> lines;
    for (const Value& item : items) {
      const std::string name = PeekName(item);
      WrittenQueue child{.line = item.line, .config = {.path = parent.config.path}};
      if (!name.empty()) child.config.path += "." + Printable(name);
      const Report report = report_.About(child.config.path);
      if (!HasRoom(parent, depth + 1, item.line, report)) {
        shape_is_known_ = false;
        return;
      }
      if (const auto [first, is_new] = lines.emplace(name, item.line); !is_new && !name.empty()) {
        report.Error(item.line, "a sibling at line {} has this name, ignoring case; rename one",
                     first->second);
        shape_is_known_ = false;
      }
      ReadQueue(item, &parent, depth + 1, child);
      parent.children.push_back(std::move(child));
    }
  }

  bool HasRoom(const WrittenQueue& parent, std::size_t depth, int line, const Report& report) {
    if (count_ > kMaxQueues) return false;
    if (++count_ > kMaxQueues) {
      report.Error(line, "the partition has more than {} queues; let placement rules create some",
                   kMaxQueues);
    } else if (depth > kMaxQueueDepth) {
      report.Error(line, "queues are nested more than {} deep; flatten the tree", kMaxQueueDepth);
    } else if (parent.config.path == core::kPreservedQueue) {
      report.Error(line, "only Muster makes queues under {}; declare its children elsewhere",
                   core::kPreservedQueue);
    } else {
      return true;
    }
    return false;
  }

  // `queue` has its line and path. Only root has no parent.
  void ReadQueue(const Value& value, const WrittenQueue* parent, std::size_t depth,
                 WrittenQueue& queue) {
    core::QueueConfig& config = queue.config;
    const Report report = report_.About(config.path);
    const bool is_root = parent == nullptr;
    const Fields fields = QueueFields(value, report);
    const std::size_t errors_before = report.errors();
    CheckName(fields, report);
    const std::vector<Value> children = ReadQueueList(fields["queues"], report);
    config.is_parent = ReadIsParent(fields, config.path, is_root || !children.empty(), report);
    if (!fields.intact() || report.errors() != errors_before) shape_is_known_ = false;

    if (!is_root) config.settings = InheritedFrom(parent->config.settings);
    ReadProperties(fields["properties"], {is_root, quota_preemption_}, report, config.settings);
    queue.quota = ReadQuota(fields, is_root ? Holder::kRoot : Holder::kQueue, report);
    ApplyQuota(queue.quota, config.settings);
    config.submitters = ReadAcl(fields["submitacl"], report);
    config.admins = ReadAcl(fields["adminacl"], report);
    queue.limits = ReadLimits(fields["limits"], report);

    if (!is_root && config.is_parent) {
      queue.child_template = parent->child_template;
      config.child_template = parent->config.child_template;
    }
    ReadTemplate(fields["childtemplate"], report, queue);
    ReadChildren(children, depth, queue);
  }

  static void CheckName(const Fields& fields, const Report& report) {
    const Value value = fields["name"];
    if (!value && fields.intact()) report.Error(value.line, "this queue has no name; give it one");
    const std::optional<std::string> name = ReadText(value, report);
    if (!name || core::IsQueueName(*name)) return;
    report.Error(value.line, "{} is not a queue name; {}", Quoted(*name),
                 name->contains('.') ? "make levels by nesting queues, and not with dots"
                                     : "write 1 to 64 letters, digits or any of _:#/@-");
  }

  static bool ReadIsParent(const Fields& fields, std::string_view path, bool must_be_parent,
                           const Report& report) {
    const Value value = fields["parent"];
    const std::optional<bool> flag = ReadFlag(value, report);
    if (must_be_parent && flag == false) {
      report.Warn(value.line, "root, or a queue with children, is a parent; remove parent: false");
    }
    if (path != core::kPreservedQueue) return must_be_parent || flag.value_or(false);
    if (!must_be_parent && flag != true) {
      report.Warn(value.line,
                  "this queue is Muster's, for jobs that lose their own, and is always a parent; "
                  "write parent: true, or rename it");
    }
    for (const Value& unused : {fields["submitacl"], fields["childtemplate"]}) {
      if (!unused) continue;
      report.Warn(unused.line, "{} has no effect, as this queue takes no submissions; remove it",
                  unused.key);
    }
    return true;
  }

  void ReadTemplate(const Value& value, const Report& report, WrittenQueue& queue) const {
    if (!value) return;
    const bool is_used = queue.config.is_parent;
    const Fields fields(value, {"maxapplications", "properties", "resources"}, report);
    WrittenQuota quota =
        ReadQuota(fields, is_used ? Holder::kTemplate : Holder::kUnusedTemplate, report);
    core::QueueSettings settings;
    const Value properties = fields["properties"];
    ReadProperties(properties, {.quota_preemption = quota_preemption_}, report, settings);
    ApplyQuota(quota, settings);

    if (!is_used) {
      report.Warn(value.line, "a leaf ignores its childtemplate; remove it, or write parent: true");
    } else if (quota.guaranteed.empty() && quota.max.empty() && quota.max_jobs == 0 &&
               (!properties || properties.node->children.empty())) {
      report.Warn(value.line, "an empty childtemplate hides none above it; fill it, or remove it");
    } else {
      queue.child_template = std::make_shared<const WrittenQuota>(std::move(quota));
      queue.config.child_template = std::move(settings);
    }
  }

  bool quota_preemption_;
  Report report_;
  std::size_t count_ = 1;
  bool shape_is_known_ = true;
};

void Append(WrittenQueue& queue, std::vector<core::QueueConfig>& queues) {
  queue.config.limits = ToLimits(queue.limits);
  queues.push_back(std::move(queue.config));
  for (WrittenQueue& child : queue.children) Append(child, queues);
}

}  // namespace

WrittenTree ReadQueues(const Value& queues, const Value& limits, bool quota_preemption,
                       const Report& report) {
  return TreeReader(quota_preemption, report).Read(queues, limits);
}

std::vector<core::QueueConfig> Flatten(WrittenQueue root) {
  std::vector<core::QueueConfig> queues;
  Append(root, queues);
  return queues;
}

}  // namespace muster::config
