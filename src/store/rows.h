#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include <absl/strings/str_cat.h>

#include "core/changes.h"

// What is stored beside the core's own records: all that the core has no need to see.
namespace muster::store {

struct JobInfo {
  static constexpr const char* kRequestKey = "request:";

  std::string name;
  std::string user;
  std::string key;
  std::string request_id;
  std::map<std::string, std::string> tags;
  std::uint32_t first_task = 1;

  // A user's submissions with the same one are the same job. Empty if there is none.
  [[nodiscard]] std::string RepeatKey() const {
    if (!key.empty()) return "key:" + key;
    return request_id.empty() ? "" : absl::StrCat(kRequestKey, request_id);
  }
  bool operator==(const JobInfo&) const = default;
};

// With its Policy, the whole specification of a group.
struct Spec {
  std::vector<std::string> argv;  // Empty for a handler, and for actions.
  std::vector<std::string> env;
  std::string cwd;
  bool sweep = false;
  std::int64_t max_output_bytes = 0;
  Duration grace{0};
  bool has_inputs = false;
  std::string upload;  // task.proto explains these three.
  std::vector<std::string> fetch;
  bool network = false;
  bool is_actions = false;  // Then it has no command, and each input is a v1::Action.

  bool operator==(const Spec&) const = default;
};

struct JobRow {
  core::JobRecord record;
  JobInfo info;
};

struct GroupRow {
  core::GroupRecord record;
  Spec spec;
};

// The lines or payloads of consecutive tasks.
struct InputChunk {
  JobId job{};
  TaskIndex first = 0;
  std::vector<std::string> inputs;
};

// One stream of what one attempt printed.
struct OutputId {
  JobId job{};
  AttemptId attempt{};
  bool is_stderr = false;
};

// Keeps a blob for as long as the job is kept.
struct BlobUse {
  OutputId output;
  std::string digest;
};

// A sum of core::Consumption.
struct UsageRow {
  std::string queue;
  std::string user;
  std::int64_t attempts = 0;
  double task_seconds = 0;
  double cpu_seconds = 0;
  double memory_gib_seconds = 0;
  double gpu_seconds = 0;

  bool operator==(const UsageRow&) const = default;
};

// The numbers are stored, and match the public API's.
enum class Role : std::uint8_t { kUser = 1, kWorker = 2, kAdmin = 3 };

struct TokenRow {
  std::string id;
  std::string secret_digest;
  std::string user;
  std::vector<std::string> groups;
  Role role = Role::kUser;
  WallTime created_at;
  bool writes_cache = false;  // It may plant results in the action cache.

  bool operator==(const TokenRow&) const = default;
};

// The numbers are stored, and match the public API's.
enum class Subject : std::uint8_t {
  kJob = 1,
  kWorker = 2,
  kQueue = 3,
  kDeployment = 4,
  kFleet = 5
};

// A line of a partition's journal. activity.proto explains its fields, as those of an Event.
struct JournalEntry {
  std::int64_t id = 0;  // Its time in microseconds, or one more than the last id if that is higher.
  WallTime at;
  Subject subject = Subject::kJob;
  std::string name;
  std::string action;
  std::string user;
  std::string sentence;

  bool operator==(const JournalEntry&) const = default;
};

// One transaction.
struct Writes {
  struct NewJob {
    JobInfo info;
    std::map<TaskIndex, Spec> specs;  // By the first task of each group.
  };

  core::Changes changes;
  std::map<JobId, NewJob> new_jobs;  // Their records are in `changes`.
  std::map<std::pair<JobId, TaskIndex>, Spec>
      later_specs;  // Of the groups that builds have gained.
  std::vector<JobId> new_drafts;
  std::vector<JobId> dropped_drafts;
  std::vector<std::shared_ptr<const InputChunk>> inputs;
  std::vector<BlobUse> blob_uses;
  std::vector<JournalEntry> journal;

  [[nodiscard]] bool empty() const {
    return !changes.HasRecords() && new_drafts.empty() && dropped_drafts.empty() &&
           inputs.empty() && blob_uses.empty() && journal.empty();
  }
};

}  // namespace muster::store
