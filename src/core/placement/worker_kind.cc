#include "core/placement/worker_kind.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "core/queues/quota.h"

namespace muster::core {
namespace {

constexpr std::int64_t kCpuWeight = 18;
constexpr std::int64_t kPerfectFitness = 10'000;

// Takes a whole number off the front, less its leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits.substr(std::min(digits.find_first_not_of('0'), digits.size()));
}

}  // namespace

WorkerKind KindOf(const WorkerProfile& profile, const Labels& defaults) {
  WorkerKind kind{.capacity = profile.capacity,
                  .size = absl::AsciiStrToLower(profile.size),
                  .generation = absl::AsciiStrToLower(profile.generation),
                  .runs_commands = profile.runs_commands,
                  .handlers = profile.handlers,
                  .takes_users = profile.takes_users,
                  .target = profile.target,
                  .fleet = profile.fleet};
  for (const auto& [key, value] : profile.labels)
    kind.labels.emplace(absl::AsciiStrToLower(key), absl::AsciiStrToLower(value));
  for (const auto& [key, usual] : defaults) {
    if (kind.labels.emplace(key, usual).first->second != usual) kind.unusual.insert(key);
  }
  return kind;
}

std::optional<Mismatch> FindMismatch(const WorkerKind& kind, const Shape& task) {
  if (kind.target.deployment != task.target.deployment)
    return Mismatch{.kind = Mismatch::Kind::kDeployment};
  if (kind.target.version != task.target.version) return Mismatch{.kind = Mismatch::Kind::kVersion};
  return FindMismatchOfMachine(kind, task);
}

std::optional<Mismatch> FindMismatchOfMachine(const WorkerKind& kind, const Shape& task) {
  using enum Mismatch::Kind;
  const Constraints& wanted = task.constraints;
  if (task.handler.empty() ? !kind.runs_commands : !kind.handlers.contains(task.handler))
    return Mismatch{.kind = kWork};
  if (task.untrusted && !kind.takes_users) return Mismatch{.kind = kTrust};
  if (!wanted.size.empty() && !kind.size.empty() && wanted.size != kind.size)
    return Mismatch{.kind = kSize};
  for (const auto& [key, values] : wanted.where) {
    const auto label = kind.labels.find(key);
    if (label == kind.labels.end() || !values.contains(label->second))
      return Mismatch{.kind = kLabel, .label = key};
  }
  for (const std::string& key : kind.unusual) {
    if (!wanted.where.contains(key)) return Mismatch{.kind = kLabel, .label = key};
  }
  if (!kind.capacity.Covers(task.resources)) return Mismatch{.kind = kCapacity};
  return std::nullopt;
}

std::int64_t Fitness(const Resources& capacity, const Resources& need) {
  const auto used = [](std::int64_t part, std::int64_t whole) {
    return whole == 0 ? kWholeShare : ShareOf(part, whole);
  };
  const std::int64_t sum = (kCpuWeight * used(need.cpu_millis, capacity.cpu_millis)) +
                           used(need.memory_bytes, capacity.memory_bytes);
  constexpr std::int64_t kWholeSum = (kCpuWeight + 1) * kWholeShare;
  return (sum * kPerfectFitness + kWholeSum - 1) / kWholeSum;
}

int TierOf(const WorkerKind& kind, const Shape& task, bool spares_gpus) {
  const bool lacks_size = !task.constraints.size.empty() && kind.size != task.constraints.size;
  return (lacks_size ? 2 : 0) + (spares_gpus && kind.capacity.gpu_millis > 0 ? 1 : 0);
}

bool FitsBetter(const WorkerKind& one, const WorkerKind& other, const Shape& task) {
  const std::int64_t ours = Fitness(one.capacity, task.resources);
  const std::int64_t theirs = Fitness(other.capacity, task.resources);
  if (ours != theirs) return ours > theirs;
  return std::is_gt(CompareGenerations(one.generation, other.generation));
}

std::weak_ordering CompareGenerations(std::string_view one, std::string_view other) {
  while (!one.empty() && !other.empty()) {
    if (absl::ascii_isdigit(one.front()) && absl::ascii_isdigit(other.front())) {
      const std::string_view ours = TakeNumber(one);
      const std::string_view theirs = TakeNumber(other);
      if (ours != theirs) return std::pair(ours.size(), ours) <=> std::pair(theirs.size(), theirs);
      continue;
    }
    if (one.front() != other.front()) return one.front() <=> other.front();
    one.remove_prefix(1);
    other.remove_prefix(1);
  }
  return one.size() <=> other.size();
}

}  // namespace muster::core
