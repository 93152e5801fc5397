#include <bit>
#include <cmath>
#include <tuple>

#include "core/pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

// The matcher's rules with no lanes or indexes: every task in order, against every worker.
class Oracle {
 public:
  void Join(const WorkerProfile& profile) {
    machines_[profile.name] = {
        .profile = profile,
        .free = profile.capacity,
        .cards = std::vector<std::int64_t>(profile.capacity.gpu_millis / 1000, 1000)};
  }

  void Submit(Rank rank, std::uint32_t tasks, const Policy& policy) {
    policies_[rank.job] = policy;
    for (TaskIndex task = 0; task < tasks; ++task) waiting_.emplace(rank, task);
  }

  // The rules leave ties, so it checks that each choice is among the best, and then follows it.
  testing::AssertionResult Follow(const std::vector<Pool::Given>& grants) {
    auto given = grants.begin();
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const Policy& policy = policies_.at(next->first.job);
      std::optional<Score> best;
      for (const auto& [name, machine] : machines_) {
        if (Fits(machine, policy) && (!best || ScoreOf(machine, policy) < *best))
          best = ScoreOf(machine, policy);
      }
      if (!best) {
        ++next;
        continue;
      }
      if (given == grants.end() || given->job != next->first.job ||
          given->grant.task != next->second)
        return testing::AssertionFailure() << "job " << Number(next->first.job) << " lost its turn";
      const Machine& chosen = machines_.at(given->worker);
      if (!Fits(chosen, policy) || ScoreOf(chosen, policy) != *best || !Book(*given++, -1))
        return testing::AssertionFailure() << "job " << Number(next->first.job) << " was misplaced";
      next = waiting_.erase(next);
    }
    return testing::AssertionResult(given == grants.end()) << "a task went where it does not fit";
  }

  // Returns whether the cards are right.
  bool Book(const Pool::Given& given, int sign) {
    Machine& machine = machines_.at(given.worker);
    const Policy& policy = policies_.at(given.job);
    const Resources& taken =
        policy.constraints.exclusive ? machine.profile.capacity : policy.resources;
    Add(machine.free, taken, sign);
    for (std::size_t card = 0; card < machine.cards.size(); ++card) {
      if ((given.grant.cards >> card & 1) != 0)
        machine.cards[card] += sign * std::min<std::int64_t>(taken.gpu_millis, 1000);
    }
    return std::popcount(given.grant.cards) == (taken.gpu_millis + 999) / 1000 &&
           std::ranges::none_of(machine.cards, [](std::int64_t free) { return free < 0; });
  }

 private:
  struct Machine {
    WorkerProfile profile;
    Resources free;
    std::vector<std::int64_t> cards;
  };
  using Score = std::tuple<bool, bool, double, int, std::int64_t, std::int64_t>;

  static bool Fits(const Machine& machine, const Policy& policy) {
    const WorkerProfile& profile = machine.profile;
    const auto& [size, where, exclusive] = policy.constraints;
    const std::string zone = profile.labels.contains("zone") ? profile.labels.at("zone") : "a";
    const std::int64_t gpu = policy.resources.gpu_millis;
    const auto cards = std::ranges::count_if(machine.cards, [&](std::int64_t free) {
      return free >= std::min<std::int64_t>(gpu, 1000);
    });
    return (policy.handler.empty() ? profile.runs_commands
                                   : profile.handlers.contains(policy.handler)) &&
           (size.empty() || profile.size.empty() || size == profile.size) &&
           (where.empty() ? zone == "a" : where.at("zone").contains(zone)) &&
           (!exclusive || machine.free == profile.capacity) &&
           machine.free.Covers(policy.resources) && cards * 1000 >= gpu;
  }

  // Among workers with GPUs the choice goes by a forecast, which is judged on real traces instead.
  static Score ScoreOf(const Machine& machine, const Policy& policy) {
    const WorkerProfile& profile = machine.profile;
    const bool lacks_size = !policy.constraints.size.empty() && profile.size.empty();
    if (!machine.cards.empty()) return {lacks_size, true, 0, 0, 0, 0};
    const auto ratio = [&](std::int64_t Resources::* type) {
      const auto whole = static_cast<double>(profile.capacity.*type);
      return whole == 0 ? 1 : static_cast<double>(policy.resources.*type) / whole;
    };
    const double fitness =
        (18 * ratio(&Resources::cpu_millis) + ratio(&Resources::memory_bytes)) / 19;
    return {lacks_size,
            false,
            -std::ceil((fitness * 1e4) - 1e-6),
            -std::stoi(profile.generation.substr(1)),
            machine.free.cpu_millis,
            machine.free.memory_bytes};
  }

  std::map<std::string, Machine> machines_;
  std::map<JobId, Policy> policies_;
  std::set<std::pair<Rank, TaskIndex>> waiting_;
};

Resources RandomResources(Dice& dice, std::uint32_t most) {
  Resources resources{.cpu_millis = 500 * dice.Between(1, most), .memory_bytes = dice.Below(most)};
  if (dice.OneIn(3)) resources.Set(dice.OneOf({"licence", "fpga"}), dice.Between(1, most / 2));
  return resources;
}

WorkerProfile RandomWorker(Dice& dice, const WorkerProfile& previous) {
  if (previous.runs_commands && dice.OneIn(3)) return previous;
  WorkerProfile profile{.capacity = RandomResources(dice, 12),
                        .runs_commands = !dice.OneIn(4),
                        .size = dice.OneOf({"", "", "s", "m"}),
                        .generation = dice.OneOf({"v2", "v9", "v10"})};
  if (dice.OneIn(3)) profile.capacity = previous.capacity;
  if (dice.OneIn(4)) profile.capacity.gpu_millis = 1000 * dice.Between(1, 4);
  if (dice.OneIn(2)) profile.handlers = {"resize"};
  if (dice.OneIn(3)) profile.labels["zone"] = dice.OneOf({"a", "b", "c"});
  return profile;
}

Policy RandomPolicy(Dice& dice) {
  Policy policy{
      .resources = RandomResources(dice, 5),
      .handler = dice.OneIn(4) ? "resize" : "",
      .constraints = {.size = dice.OneOf({"", "", "", "s", "m"}), .exclusive = dice.OneIn(10)}};
  if (dice.OneIn(4)) policy.resources.gpu_millis = dice.OneOf({250, 600, 1000, 2000});
  if (dice.OneIn(3)) policy.constraints.where["zone"] = {"b", dice.OneOf({"a", "b", "c"})};
  return policy;
}

TEST(Matcher, AgreesWithBruteForceOnRandomPools) {
  std::size_t compared = 0;
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    Dice dice(seed);
    Pool pool({.label_defaults = {{"zone", "a"}}});
    Oracle oracle;
    WorkerProfile profile{.capacity = {.cpu_millis = 2000}};
    std::vector<Pool::Given> running;
    for (int round = 0; round < 20; ++round) {
      profile = RandomWorker(dice, profile);
      profile.name = std::to_string(round);
      pool.Join(profile);
      oracle.Join(profile);
      for (int jobs = 0; jobs < 3; ++jobs) {
        const Policy policy = RandomPolicy(dice);
        const NewJob job{.priority = dice.OneOf({-1, 0, 0, 1})};
        const std::uint32_t tasks = dice.Between(1, 6);
        oracle.Submit({job.priority, pool.Submit(tasks, policy, job)}, tasks, policy);
      }
      std::erase_if(running, [&](const Pool::Given& given) {
        if (!dice.OneIn(3)) return false;
        pool.Finish(given);
        return oracle.Book(given, +1);
      });

      const std::vector<Pool::Given> grants = pool.Step();
      ASSERT_TRUE(oracle.Follow(grants)) << "seed " << seed << ", round " << round;
      std::ranges::copy(grants, std::back_inserter(running));
      compared += grants.size();
    }
  }
  EXPECT_GT(compared, 5000);
}

}  // namespace
}  // namespace muster::core
