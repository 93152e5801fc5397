// The pure decisions of fleets. The numbered cases are worked from Agones's source.
#include "core/fleets/reconcile.h"

#include <map>

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "core/fleets/sizing.h"
#include "support/dice.h"

namespace muster::core {
namespace {

using namespace std::chrono_literals;
using State = Member::State;
using testing::ElementsAre;

// From "n1: aR bA; n2: cS; : dS". A name's letter is followed by its state: Ready, Allocated
// (busy), Starting, Unhealthy or Draining; an apostrophe if it is outdated; and its age. A lone "o"
// is a worker of another fleet.
class Scene {
 public:
  explicit Scene(const std::string& text) {
    std::map<char, Member> by_name;
    for (const absl::string_view part : absl::StrSplit(text, "; ")) {
      const std::pair<std::string, std::string> halves = absl::StrSplit(part, ": ");
      NodeLoad* node = halves.first.empty() ? nullptr : &nodes_[halves.first];
      for (const absl::string_view word : absl::StrSplit(halves.second, ' ')) {
        if (node != nullptr) *node = {halves.first, node->workers + 1};
        if (word == "o") continue;
        const std::size_t age = word.find_first_of("0123456789");
        const auto state = static_cast<State>(std::string_view("USRAD").find(word[1]));
        by_name[word[0]] = {
            .state = state,
            .node = node,
            .ordered_at = WallTime(1s * (age == word.npos ? 0 : std::atoi(word.data() + age))),
            .is_outdated = word.back() == '\'',
            .is_settled = state == State::kIdle};
      }
    }
    for (const auto& [name, member] : by_name) {
      names_ += name;
      members.push_back(member);
    }
  }

  [[nodiscard]] std::string NamesOf(const Picks& picks) const {
    std::string names;
    for (const std::size_t pick : picks) names += names_[pick];
    return names;
  }
  [[nodiscard]] Reconciliation Plan(std::int64_t size, const FleetPolicy& policy = {}) const {
    return Reconcile(members, Goal::Of(size, policy));
  }
  [[nodiscard]] std::string Retired(std::int64_t size, const FleetPolicy& policy = {}) const {
    return NamesOf(Plan(size, policy).retire);
  }
  [[nodiscard]] std::string Hosts(std::int64_t surge,
                                  std::optional<std::int64_t> full_at = {}) const {
    std::string names;
    for (const NodeLoad* node :
         Gather(members, {.size = std::ssize(members), .surge = surge}, full_at))
      names += node->name;
    return names;
  }

  std::vector<Member> members;

 private:
  std::map<std::string, NodeLoad> nodes_;
  std::string names_;
};

TEST(Agones, Case1TheLeastUsedNodesGoFirst) {
  EXPECT_EQ(Scene("n1: aR bA cR; n2: dR; n3: eR fR").Retired(3), "def");
}

TEST(Agones, Case2OfEqualNodesOneEmptiesFirst) {
  EXPECT_EQ(Scene("n1: bR dR; n2: aR cR").Retired(2), "bd");
}

TEST(Agones, Case3ThoseWithNoNodeGoFirstAndThenThoseThatAreStarting) {
  EXPECT_EQ(Scene("n1: aR zS; n2: bR cR; : uS").Retired(3), "uz");
}

// Agones deletes d, and stays above its target. So does Muster, but it has c and a leave when
// their work ends, which frees n2.
TEST(Agones, Case4BusyOnesAreOnlyAskedToLeave) {
  EXPECT_EQ(Scene("n1: aA bA; n2: cA dR").Retired(1), "dca");
}

TEST(Agones, Case5DistributedTakesTheOldestThatIsIdle) {
  EXPECT_EQ(
      Scene("n1: aR20 bR5; n2: cR50 dA1").Retired(2, {.scheduling = Scheduling::kDistributed}),
      "ba");
}

// Agones needs a second pass for b.
TEST(Agones, Case6BrokenOnesGoFirst) { EXPECT_EQ(Scene("n1: aR bR cR xU").Retired(1), "xab"); }

// Agones takes b, c and d, and frees no node.
TEST(Agones, MusterFreesANodeThatAgonesKeeps) {
  EXPECT_EQ(Scene("n1: aA bR; n2: cR dR eR").Retired(2), "cde");
  EXPECT_EQ(Scene("n1: o bR; n2: cR dR eR").Retired(1), "cde");
}

TEST(Agones, OtherFleetsCountInANodesLoad) {
  EXPECT_EQ(Scene("n1: o o aR; n2: bA cR").Retired(2), "c");
}

// agones-dev/agones#2372
TEST(Agones, ABootingWorkerGoesBeforeAReadyOne) {
  for (const Scheduling scheduling : {Scheduling::kPacked, Scheduling::kDistributed})
    EXPECT_EQ(Scene("n1: aR1 bS2").Retired(1, {.scheduling = scheduling}), "b");
}

TEST(Agones, GrowthComesInCappedPasses) {
  std::vector<Member> members;
  std::vector<std::int64_t> passes;
  for (bool is_partial = true; is_partial;) {
    const Reconciliation plan = Reconcile(members, {.size = 200});
    members.resize(members.size() + plan.start, {.state = State::kStarting});
    passes.push_back(plan.start);
    is_partial = plan.is_partial;
  }
  EXPECT_THAT(passes, ElementsAre(64, 64, 64, 8));
  EXPECT_EQ(Reconcile(members, {}).retire.size(), 64);
  members.resize(4990, {.state = State::kStarting});
  const Reconciliation plan = Reconcile(members, {.size = 9000});
  EXPECT_EQ(plan.start, 10);
  EXPECT_FALSE(plan.is_partial);
}

TEST(Agones, TheFirstStepOfAnUpdateOfTenStartsThreeAndStopsTwo) {
  const Reconciliation plan = Scene("n1: aR' bR' cR' dR' eR' fR' gR' hR' iR' jR'").Plan(10);
  EXPECT_EQ(plan.start, 3);
  EXPECT_EQ(plan.retire.size(), 2);
}

// agones-dev/agones#2397
TEST(Agones, AnUpdateOfABusyFleetDoesNotStall) {
  const Scene scene("n1: aA bA cA dA eR fR gR; n2: hA' iA' jA' kR'");
  EXPECT_EQ(scene.Retired(10), "khi");
  EXPECT_EQ(scene.Plan(10).start, 2);
}

TEST(Reconcile, ABrokenOneIsReplacedAtOnceAndADrainingOneIsTakenBack) {
  const Scene scene("n1: aU bD cD' dR");
  const Reconciliation plan = scene.Plan(4);
  EXPECT_EQ(scene.NamesOf(plan.revive), "b");
  EXPECT_EQ(plan.start, 2);
}

// Whatever happens meanwhile, an update ends, and keeps within its bounds on the way.
TEST(Reconcile, AnUpdateKeepsItsBounds) {
  const NodeLoad node{"n", 1000};
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    Dice dice(seed);
    const std::int64_t surge = dice.Below(4);
    const Goal goal{.size = dice.Between(1, 12),
                    .surge = surge,
                    .unavailable = dice.Below(3) + (surge == 0 ? 1 : 0)};
    std::vector<Member> members(goal.size, {.node = &node, .is_outdated = true});
    const auto count = [&](State state) {
      return std::ranges::count(members, state, &Member::state);
    };
    for (int pass = 0; std::ranges::any_of(members, &Member::is_outdated); ++pass) {
      ASSERT_LT(pass, 500) << "seed " << seed;
      const Reconciliation plan = Reconcile(members, goal);
      for (const std::size_t i : plan.retire)
        members[i].state = members[i].state == State::kBusy ? State::kDraining : State::kBroken;
      members.resize(members.size() + plan.start, {.state = State::kStarting, .node = &node});
      ASSERT_LE(std::ssize(members), goal.size + goal.surge) << "seed " << seed;
      ASSERT_GE(count(State::kIdle) + count(State::kBusy), goal.size - goal.unavailable) << seed;
      for (Member& member : members) {
        if (member.state == State::kBroken || !dice.OneIn(3)) continue;
        member.state = member.state == State::kDraining ? State::kBroken
                                                        : dice.OneOf({State::kIdle, State::kBusy});
      }
      std::erase_if(members, [](const Member& member) { return member.state == State::kBroken; });
    }
  }
}

TEST(Gather, StraysMoveWholeToFullerNodesThatHaveRoom) {
  EXPECT_EQ(Scene("1: aR; 2: bR; 3: cR").Hosts(2), "33");
  EXPECT_EQ(Scene("1: aR; 2: bR; 3: cR").Hosts(1), "3");
  EXPECT_EQ(Scene("1: aR bR; 2: cA").Hosts(1), "22");
  EXPECT_EQ(Scene("1: aR bR; 2: cA dA; 3: eA fA").Hosts(9, 3), "32");
  EXPECT_EQ(Scene("1: aR bR; 2: cA dA").Hosts(9, 3), "");
  EXPECT_EQ(Scene("1: aR o; 2: bR cA").Hosts(9), "");
  EXPECT_EQ(Scene("1: aR; 2: bS").Hosts(9), "");
  EXPECT_EQ(Scene("1: aR bR").Hosts(9), "");
}

TEST(Sizing, TheBufferIsMantiss) {
  const Autoscale counts{.min_idle = {2}, .max_idle = {5}};
  EXPECT_EQ(WithBuffer(counts, 20, 17 + 8), 27);
  EXPECT_EQ(WithBuffer(counts, 20, 11), 16);
  EXPECT_EQ(WithBuffer(counts, 20, 17), 20);
  EXPECT_EQ(WithBuffer({.min_idle = {30, true}}, 0, 8), 12);
  EXPECT_EQ(WithBuffer({.min_idle = {30, true}}, 12, 0), 0);
}

TEST(Sizing, SharesAreInProportionAndNobodyGetsNone) {
  EXPECT_THAT(Apportion({{2}, {3}, {0}}, 10, false), ElementsAre(2, 3, 0));
  EXPECT_THAT(Apportion({{20, 20, 950}, {20, 20, 50}}, 20, false), ElementsAre(19, 1));
  EXPECT_THAT(Apportion({{8, 8, 500}, {8, 8, 500}}, 8, false), ElementsAre(4, 4));
  EXPECT_THAT(Apportion({{5}, {1}}, 1, false), ElementsAre(1, 1));
  EXPECT_THAT(Apportion({{5}, {1}}, 1, true), ElementsAre(1, 0));
  EXPECT_THAT(Apportion({{4, 4, 4, 4}, {4, 4, 4, 4}}, 6, false), ElementsAre(4, 2));
}

TEST(Sizing, IdleWorkersChangeVersionOnlyForATask) {
  const Wish idle{.workers = 8, .had = 5};
  EXPECT_THAT(Apportion({{.workers = 8, .had = 3}, idle}, 8, false), ElementsAre(3, 5));
  EXPECT_THAT(Apportion({{.workers = 8, .needed = 8, .tasks = 99, .had = 3}, idle}, 8, false),
              ElementsAre(7, 1));
}

}  // namespace
}  // namespace muster::core
