#include "server/cluster/ownership.h"

#include <algorithm>

#include <gtest/gtest.h>

#include "support/dice.h"

namespace muster::server {
namespace {

using namespace std::chrono_literals;
using store::Roll;
using store::ServerId;

constexpr ServerId kAnn{1};
constexpr ServerId kBob{2};

class VigilTest : public testing::Test {
 protected:
  Vigil::Verdict After(Duration time) { return vigil_.Observe(roll_, now_ += time); }

  Vigil vigil_{3s, 600ms};
  Roll roll_{.servers = {{.id = kBob}}};
  MonoTime now_;
};

TEST_F(VigilTest, AServerIsDeadOnceItHasBeenSeenSilentForTheWholeTime) {
  After(1h);
  for (int look = 0; look < 14; ++look) EXPECT_TRUE(After(200ms).dead.empty());
  EXPECT_EQ(After(200ms).dead.size(), 1);
  ++roll_.servers[0].beats;
  EXPECT_TRUE(After(200ms).dead.empty());
}

TEST_F(VigilTest, APauseOfItsOwnIsNobodyElsesSilence) {
  After(0s);
  EXPECT_TRUE(After(1h).dead.empty());
}

TEST_F(VigilTest, AServerIsLivelyOnlyWhileItIsSeenToBeat) {
  After(0s);
  EXPECT_TRUE(After(200ms).lively.empty());
  ++roll_.servers[0].beats;
  EXPECT_EQ(After(200ms).lively, std::set{kBob});
  After(500ms);
  EXPECT_TRUE(After(500ms).lively.empty());
}

TEST(Moves, NothingIsGivenToAServerThatMayBeDead) {
  const Roll roll{.servers = {{.id = kAnn}, {.id = kBob}},
                  .partitions = {{.name = "a", .owner = kAnn}, {.name = "b", .owner = kAnn}}};
  EXPECT_TRUE(MovesOf(kAnn, roll, {}).empty());
  EXPECT_EQ(MovesOf(kAnn, roll, {kBob}), (std::vector<Move>{{"b", kAnn, kBob}}));
  EXPECT_TRUE(MovesOf(kBob, roll, {kAnn}).empty());
}

// Every server acts on the same roll. Returns how many partitions moved.
int PlayRound(Roll& roll) {
  std::set<ServerId> all;
  for (const Roll::Server& server : roll.servers) all.insert(server.id);
  const Roll seen = roll;
  std::set<std::string> moved;
  for (const ServerId self : all) {
    for (const Move& move : MovesOf(self, seen, all)) {
      EXPECT_TRUE(moved.insert(move.partition).second);
      EXPECT_TRUE(move.from == self || !all.contains(move.from));
      std::ranges::find(roll.partitions, move.partition, &Roll::Partition::name)->owner = move.to;
    }
  }
  return static_cast<int>(moved.size());
}

TEST(Moves, AnyPoolComesToRestEvenlyWithFewMoves) {
  for (std::uint64_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Roll roll;
    for (std::int64_t id = dice.Between(1, 7); id > 0; id -= dice.Between(1, 2))
      roll.servers.push_back({.id = ServerId{id}});
    for (auto left = dice.Between(1, 30); left > 0; --left)
      roll.partitions.push_back(
          {.name = std::to_string(left), .owner = ServerId{dice.Between(0, 7)}});

    int moves = 0;
    while (const int more = PlayRound(roll)) ASSERT_LE(moves += more, std::ssize(roll.partitions));
    std::ptrdiff_t owned = 0;
    const auto share = std::ssize(roll.partitions) / std::ssize(roll.servers);
    for (const Roll::Server& server : roll.servers) {
      const auto load = std::ranges::count(roll.partitions, server.id, &Roll::Partition::owner);
      EXPECT_TRUE(load == share || load == share + 1);
      owned += load;
    }
    EXPECT_EQ(owned, std::ssize(roll.partitions));
  }
}

}  // namespace
}  // namespace muster::server
