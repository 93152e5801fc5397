#include "simulate/workload.h"

#include <unordered_map>
#include <utility>

#include "base/limits.h"
#include "base/units.h"

namespace muster::simulate {
namespace {

constexpr std::int64_t kOneCpu = 1000;
// A real worker offers what its machine has. Here there is none, so memory is not to be the limit.
constexpr std::int64_t kAmpleMemory = 1024 * kGiB;
constexpr std::string_view kAdministrator = "admin";

template <typename T, typename Parse>
Column Into(std::string_view heading, T& field, Parse parse) {
  return {heading, [&field, parse](std::string_view cell) -> Result<> {
            MUSTER_ASSIGN(field, parse(cell));
            return {};
          }};
}

Column NamedResourcesInto(Resources& resources) {
  return {"resource", [&resources](std::string_view cell) -> Result<> {
            MUSTER_ASSIGN(const auto amounts, ParseNamedResources(cell));
            for (const auto& [name, amount] : amounts) resources.Set(name, amount);
            return {};
          }};
}

// The cells of the column that tells rows apart.
class Keys {
 public:
  Keys(std::string_view heading, std::size_t most) : heading_(heading), most_(most) {}

  Result<> Add(const std::string& key, std::size_t line) {
    if (lines_.size() == most_) {
      return Fail(Code::kInvalid, "the limit is {} rows; simulate a part of them", most_);
    }
    const auto [earlier, is_new] = lines_.emplace(key, line);
    if (is_new) return {};
    return Fail(Code::kInvalid, "column {}: '{}' is on line {} too; give each row its own",
                heading_, key, earlier->second);
  }

 private:
  std::string_view heading_;
  std::size_t most_;
  std::unordered_map<std::string, std::size_t> lines_;
};

core::WorkerProfile DefaultWorker() {
  return {.incarnation = 1,
          .capacity = {.cpu_millis = kOneCpu, .memory_bytes = kAmpleMemory},
          .runs_commands = true,
          .takes_users = true};
}

// A row as its cells give it, before they are checked against each other.
struct JobRow {
  Job job{.policy = {.resources = {.cpu_millis = kOneCpu},
                     .backoff = kDefaultBackoff,
                     .lost_retries = kDefaultLostRetries},
          .owner = {.user = std::string(kAdministrator)}};
  std::optional<Numbers> array;
  std::optional<std::uint32_t> gang_size;
  core::GangRules rules;
};

std::vector<Column> ColumnsOf(JobRow& row) {
  Job& job = row.job;
  Resources& needs = job.policy.resources;
  core::Constraints& constraints = job.policy.constraints;
  return {Into("id", job.id, ParseName),
          Into("submit", job.submit, ParseDuration),
          Into("run", job.run, ParseDuration),
          Into("time", job.policy.time_limit, ParseTimeLimit),
          Into("start_within", job.start_within, ParseStartWithin),
          Into("gang", row.gang_size, ParseGangSize),
          Into("cpu", needs.cpu_millis, ParseCpuMillis),
          Into("mem", needs.memory_bytes, ParseTaskMemory),
          Into("gpu", needs.gpu_millis, ParseGpuMillis),
          Into("where", constraints.where, ParseWhere),
          Into("user", job.owner.user, ParseName),
          Into("queue", job.queue, ParseName),
          Into("priority", job.priority, ParsePriority),
          NamedResourcesInto(needs),
          Into("size", constraints.size, ParseLowerCaseName),
          Into("exclusive", constraints.exclusive, ParseSwitch),
          Into("spread", row.rules.spread, ParseSpread),
          Into("same", row.rules.same, ParseLowerCaseName),
          Into("array", row.array, ParseArray),
          Into("groups", job.owner.groups, ParseNames),
          Into("tags", job.tags, ParsePairs)};
}

Result<Job> JobOf(JobRow row) {
  if (row.gang_size && row.array) {
    return Fail(Code::kInvalid, "column array: a row is an array or a gang; empty one of the two");
  }
  if (!row.gang_size && row.rules != core::GangRules()) {
    return Fail(Code::kInvalid, "column gang: spread and same are for gangs; give its size");
  }
  Job& job = row.job;
  job.members = row.array.value_or(Numbers{.count = row.gang_size.value_or(1)});
  if (row.gang_size) job.gang = std::move(row.rules);
  job.owner.is_admin = job.owner.user == kAdministrator;
  return std::move(job);
}

}  // namespace

Result<std::vector<core::WorkerProfile>> ReadWorkers(const Sheet& sheet) {
  core::WorkerProfile row = DefaultWorker();
  const std::vector<Column> columns = {Into("name", row.name, ParseName),
                                       Into("cpu", row.capacity.cpu_millis, ParseCpuMillis),
                                       Into("mem", row.capacity.memory_bytes, ParseBytes),
                                       Into("gpu", row.capacity.gpu_millis, ParseWorkerGpus),
                                       Into("labels", row.labels, ParsePairs),
                                       NamedResourcesInto(row.capacity),
                                       Into("node", row.node, ParseName),
                                       Into("size", row.size, ParseName),
                                       Into("generation", row.generation, ParseName)};
  std::vector<core::WorkerProfile> workers;
  Keys names("name", kMaxWorkers);
  MUSTER_TRY(ReadSheet(sheet, columns, [&](std::size_t line) {
    core::WorkerProfile& worker = workers.emplace_back(std::exchange(row, DefaultWorker()));
    if (worker.name.empty()) worker.name = fmt::format("w{}", workers.size());
    if (worker.node.empty()) worker.node = worker.name;
    worker.address = worker.node;
    return names.Add(worker.name, line);
  }));
  return workers;
}

Result<std::vector<Job>> ReadJobs(const Sheet& sheet) {
  JobRow row;
  std::vector<Job> jobs;
  // To grow by doubling would take three times the memory.
  jobs.reserve(std::min<std::size_t>(std::ranges::count(sheet.text, '\n'), kMaxJobs + 1));
  Keys ids("id", kMaxJobs);
  MUSTER_TRY(ReadSheet(sheet, ColumnsOf(row), [&](std::size_t line) -> Result<> {
    MUSTER_ASSIGN(Job job, JobOf(std::exchange(row, {})));
    job.line = line;
    if (job.id.empty()) job.id = std::to_string(jobs.size() + 1);
    return ids.Add(jobs.emplace_back(std::move(job)).id, line);
  }));
  return jobs;
}

}  // namespace muster::simulate
