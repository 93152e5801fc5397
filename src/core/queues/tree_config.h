#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

// A partition's queue tree as values: valid, in lower case where case is ignored, and with every
// inheritance resolved. docs/queue-file.md gives each one's key. The numbers of the enums are
// stored.
namespace muster::core {

constexpr std::string_view kRootQueue = "root";
constexpr std::string_view kDefaultQueue = "root.default";
// Jobs whose queue can hold them no longer move below this. It takes no submissions.
constexpr std::string_view kPreservedQueue = "root.preserved";

constexpr std::string_view kCpu = "cpu";  // In thousandths.
constexpr std::string_view kMemory = "memory";
constexpr std::string_view kGpu = "gpu";  // In thousandths.
// Amounts by type: kCpu, kMemory, kGpu, or a named resource. Unlike in Resources, a type that is
// absent is not spoken of, and 0 means none.
using Quota = std::map<std::string, std::int64_t, std::less<>>;

// Whoever submitted a job, as their token had it.
struct Owner {
  std::string user;
  std::vector<std::string> groups;
  bool is_admin = false;  // Of the whole server, so no ACL applies.

  auto operator<=>(const Owner&) const = default;
};

struct Acl {
  bool everyone = false;
  std::set<std::string> users;
  std::set<std::string> groups;

  bool operator==(const Acl&) const = default;
};

// Each name has an allowance of its own, and so has each user under "*". Group "*" is one pool.
struct Limit {
  std::vector<std::string> users;
  std::vector<std::string> groups;
  Quota max;
  std::int64_t max_jobs = 0;  // 0 for no limit.

  bool operator==(const Limit&) const = default;
};

enum class JobOrder : std::uint8_t { kFifo = 0, kFair = 1, kSmallest = 2 };
enum class PreemptionPolicy : std::uint8_t { kDefault = 0, kFence = 1, kDisabled = 2 };

constexpr std::int64_t kMaxWeightMillis = 1'000'000'000;

// All that a child template can give too.
struct QueueSettings {
  Quota guaranteed;  // With no zeros.
  Quota max;
  std::int64_t max_jobs = 0;  // That hold resources at once, in the subtree. 0 for no limit.

  JobOrder order = JobOrder::kFifo;
  bool priority_first = true;  // Among its jobs or children. Otherwise priority only breaks ties.
  bool priority_fence = false;
  std::int32_t priority_offset = 0;
  PreemptionPolicy preemption = PreemptionPolicy::kDefault;
  Duration preemption_delay = std::chrono::seconds(30);
  Duration quota_preemption_delay{0};  // 0 for never.

  std::optional<std::int64_t> weight_millis;  // From 0 to kMaxWeightMillis.
  std::optional<std::int64_t> max_ready;      // At least 1.
  std::optional<std::int64_t> max_arrivals;
  Duration start_interval{0};  // The inverse of the subtree's rate. 0 for no limit.

  bool operator==(const QueueSettings&) const = default;
};

enum class QueueOrigin : std::uint8_t {
  kConfigured = 0,
  kDynamic = 1,  // Made by a placement rule. It is never stored, and lasts while it has jobs.
  kRemoved = 2,  // No longer in the file. It drains, and so does all that is below it.
  kPreserved = 3,
};

struct QueueConfig {
  std::string path;
  bool is_parent = false;
  QueueOrigin origin = QueueOrigin::kConfigured;
  QueueSettings settings;
  Acl submitters;  // These two hold for the whole subtree.
  Acl admins;
  std::vector<Limit> limits;
  // For dynamic leaves below a parent: its own template, or the nearest above it.
  QueueSettings child_template;

  bool operator==(const QueueConfig&) const = default;
};

struct RuleFilter {
  bool denies = false;
  // A list has names, or else is one unanchored RE2 pattern. With neither list, everyone is hit.
  std::set<std::string> users;
  std::set<std::string> groups;
  std::string user_pattern;
  std::string group_pattern;

  bool operator==(const RuleFilter&) const = default;
};

struct RuleStep {
  enum class Kind : std::uint8_t { kProvided = 0, kUser = 1, kTag = 2, kFixed = 3 };
  Kind kind = Kind::kProvided;
  std::string value;  // A tag's key; or a fixed name, which is a full path if it is root or below.
  bool create = false;
  RuleFilter filter;

  bool operator==(const RuleStep&) const = default;
};

// A rule, then its parent rule, then that one's, and so on.
using PlacementRule = std::vector<RuleStep>;

// Orders workers by how much of them is in use, in place of the best fit.
struct NodeSort {
  enum class Kind : std::uint8_t { kFair = 0, kBinPacking = 1 };  // Least used first, or most.
  Kind kind = Kind::kFair;
  // By type, in thousandths, from 0 to kMaxWeightMillis. Use is the mean that they weight.
  Quota weights = {{std::string(kCpu), 1000}, {std::string(kMemory), 1000}};

  bool operator==(const NodeSort&) const = default;
};

struct TreeConfig {
  std::vector<QueueConfig> queues;  // Root first, and each after its parent.
  std::vector<PlacementRule> rules;
  bool preemption = true;
  bool quota_preemption = false;
  bool from_file = true;
  std::optional<NodeSort> node_sort;

  bool operator==(const TreeConfig&) const = default;
};

// What a partition has until it is given a file: root.default, and any other queue on demand.
TreeConfig OpenTree();
// For a partition that its file no longer names: only a root, which drains.
TreeConfig ClosedTree();

// What becomes of a busy queue that a new tree leaves out.
enum class Removal : std::uint8_t { kDrain = 0, kPreserve = 1 };

struct TreeChange {
  TreeConfig config;
  Removal removal = Removal::kDrain;
  std::uint64_t revision = 0;  // Rises with each change. One that is not newer is ignored.
  std::string user;            // Who applied it. Empty for a server's own file.

  bool operator==(const TreeChange&) const = default;
};

// The tree in force: its file's queues, and those that still drain or are preserved.
struct TreeRecord {
  TreeConfig config = OpenTree();
  std::uint64_t revision = 0;

  bool operator==(const TreeRecord&) const = default;
};

// One part of a path: 1 to 64 letters, digits or any of _:#/@-
bool IsQueueName(std::string_view name);
// Whether `path` is `ancestor` or is below it.
bool IsWithin(std::string_view path, std::string_view ancestor);
// Empty for root.
std::string_view ParentOf(std::string_view path);

bool Includes(const Acl& acl, const Owner& who);
// By the admin ACLs on the path, as far down as it exists.
bool Administers(const TreeConfig& tree, std::string_view path, const Owner& who);

}  // namespace muster::core
