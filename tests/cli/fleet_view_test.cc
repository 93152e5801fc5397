#include "cli/formats/fleet_view.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

namespace muster::cli {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr WallTime kNow(std::chrono::seconds(13));
constexpr const char* kFleet = R"(
    name: 'ci' scheduling: SCHEDULING_PACKED deployment: 'ci' version: 'v2' provider: 'process'
    autoscale { max: 40 min_idle { value: 2 } max_idle { value: 30 is_percent: true } }
    desired: 9 starting: 2 busy: 7 draining: 1 stopping: 3 outdated: 5 nodes: 6
    reason: 'tasks wait' scaled_unix_ms: 1000 problem: 'ci-7 exited' next_start_unix_ms: 21000)";

v1::Fleet Fleet() {
  v1::Fleet fleet;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(kFleet, &fleet));
  return fleet;
}

TEST(FleetView, ARowSaysWhoChoseTheSize) {
  v1::Fleet fleet = Fleet();
  EXPECT_THAT(FleetRow(fleet, kNow), ElementsAre("ci", "ci:v2", "0-40", "9", "2", "0", "7", "4",
                                                 "5", "6", "tasks wait (12s ago)"));
  fleet.set_size_by_hand(0);
  EXPECT_EQ(FleetRow(fleet, kNow)[2], "0 by hand");
}

TEST(FleetView, AProblemComesWithTheEndOfItsBackoff) {
  EXPECT_EQ(DescribeProblem(Fleet(), kNow), "ci: ci-7 exited; the next start is in 8s");
  EXPECT_EQ(DescribeProblem(Fleet(), kNow + std::chrono::minutes(1)), "ci: ci-7 exited");
}

TEST(FleetView, JsonSpellsAmountsAsAFileDoes) {
  EXPECT_THAT(
      FleetJson(Fleet()).Line(),
      HasSubstr(R"("size":null,"autoscale":{"min":0,"max":40,"min_idle":2,"max_idle":"30%"},)"));
}

TEST(FleetView, JsonHasTheDemand) {
  v1::Fleet fleet = Fleet();
  fleet.set_demand(12);
  fleet.set_waiting_tasks(30);
  fleet.set_unserved_tasks(4);
  EXPECT_THAT(FleetJson(fleet).Line(),
              HasSubstr(R"("demand":12,"waiting_tasks":30,"unserved_tasks":4,)"));
}

}  // namespace
}  // namespace muster::cli
