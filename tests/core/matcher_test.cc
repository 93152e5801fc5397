#include <tuple>

#include "core/pool.h"
#include "support/dice.h"

namespace muster::core {
namespace {

using Placement = std::tuple<JobId, TaskIndex, std::string>;

// The matcher's rule with no lanes or indexes: every task in order, against every worker.
struct Oracle {
  struct Waiting {
    Rank rank;
    TaskIndex task = 0;
    Policy policy;
  };
  struct Offer {
    WorkerProfile profile;
    Resources free;
  };

  std::vector<Placement> Place() {
    std::ranges::sort(waiting, {}, [](const Waiting& w) { return std::pair(w.rank, w.task); });
    std::vector<Placement> placements;
    std::vector<Waiting> left;
    for (const Waiting& next : waiting) {
      Offer* best = nullptr;
      for (Offer& offer : offers) {
        const bool serves = next.policy.handler.empty()
                                ? offer.profile.runs_commands
                                : offer.profile.handlers.contains(next.policy.handler);
        if (serves && offer.free.Covers(next.policy.resources) &&
            (best == nullptr || offer.free < best->free))
          best = &offer;
      }
      if (best == nullptr) {
        left.push_back(next);
        continue;
      }
      best->free -= next.policy.resources;
      placements.emplace_back(next.rank.job, next.task, best->profile.name);
    }
    waiting = std::move(left);
    return placements;
  }

  std::vector<Waiting> waiting;
  std::vector<Offer> offers;
};

Resources RandomResources(Dice& dice, std::uint32_t most) {
  Resources resources{.cpu_millis = 500 * dice.Between(1, most), .memory_bytes = dice.Below(most)};
  if (dice.OneIn(3)) resources.Set(dice.OneOf({"licence", "fpga"}), dice.Between(1, most / 2));
  return resources;
}

TEST(Matcher, AgreesWithBruteForceOnRandomPools) {
  std::size_t compared = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    Dice dice(seed);
    Pool pool;
    Oracle oracle;
    std::map<JobId, Policy> policies;
    std::vector<Pool::Given> running;
    for (int round = 0; round < 20; ++round) {
      WorkerProfile profile{.name = std::to_string(round),
                            .capacity = RandomResources(dice, 12),
                            .runs_commands = !dice.OneIn(4)};
      if (dice.OneIn(2)) profile.handlers = {"resize"};
      pool.Join(profile);
      oracle.offers.push_back({.profile = profile, .free = profile.capacity});

      for (int jobs = 0; jobs < 3; ++jobs) {
        const Policy policy{.resources = RandomResources(dice, 5),
                            .handler = dice.OneIn(4) ? "resize" : ""};
        const NewJob job{.priority = dice.OneOf({-1, 0, 0, 1})};
        const std::uint32_t tasks = dice.Between(1, 6);
        const JobId id = pool.Submit(tasks, policy, job);
        policies[id] = policy;
        for (TaskIndex task = 0; task < tasks; ++task)
          oracle.waiting.push_back({{job.priority, id}, task, policy});
      }
      std::erase_if(running, [&](const Pool::Given& given) {
        if (!dice.OneIn(3)) return false;
        pool.Finish(given);
        oracle.offers[std::stoul(given.worker)].free += policies[given.job].resources;
        return true;
      });

      std::vector<Placement> placements;
      for (const Pool::Given& given : pool.Step()) {
        placements.emplace_back(given.job, given.grant.task, given.worker);
        running.push_back(given);
      }
      ASSERT_EQ(placements, oracle.Place()) << "seed " << seed << ", round " << round;
      compared += placements.size();
    }
  }
  EXPECT_GT(compared, 5000);
}

}  // namespace
}  // namespace muster::core
