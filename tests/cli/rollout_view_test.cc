#include "cli/formats/rollout_view.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

namespace muster::cli {
namespace {

using testing::HasSubstr;

constexpr const char* kDeployment = R"(
    name: 'ci' revision: 3 ramp { current: 'v1' ramping: 'v2' percent: 33.3 }
    rollout { plan { steps: [5, 33.3, 100] every_ms: 600000 min_sample: 20
                     max_failure_rise_millionths: 5000 }
              step: 1 waiting_for: 'another 4m' }
    unversioned { status: VERSION_STATUS_DRAINED }
    versions { name: 'v1' status: VERSION_STATUS_CURRENT workers: 8 running: 8 backlog: 200
               lifetime { attempts: 1000 failures: 5 } run_us: 1500000000
               trial { attempts: 80 failures: 1 } }
    versions { name: 'v2' status: VERSION_STATUS_RAMPING workers: 1 pinned_jobs: 2 }
    history { kind: KIND_ADVANCE revision: 3 at_unix_ms: 1000 sentence: 'raised v2' })";

v1::Deployment Deployment() {
  v1::Deployment deployment;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(kDeployment, &deployment));
  return deployment;
}

TEST(RolloutView, ShowsTheRolloutThenTheVersionsInUseThenTheHistory) {
  EXPECT_EQ(DescribeDeployment(Deployment(), WallTime(std::chrono::seconds(126))),
            R"(Deployment ci, revision 3: v1 is current, and v2 is ramping at 33.3%

Rollout:  step 2 of 3, waiting for another 4m
Plan:     5%, 33.3%, 100%, each for 10m and 20 attempts at least; failures may rise by 0.5%
Failed:   0 of 0 on v2 in this step, against 1 of 80 (1.25%) on v1

VERSION  STATUS   WORKERS  RUNNING  BACKLOG  PINNED  FAILED            MEAN TIME
v1       current  8        8        200      0       5 of 1000 (0.5%)  1.5s
v2       ramping  1        0        0        2       -                 -

REVISION  AGE   BY      CHANGE
3         2m5s  Muster  raised v2)");
}

TEST(RolloutView, JsonHasTheShortestFormOfEachPercentage) {
  const std::string line = DeploymentJson(Deployment()).Line();
  EXPECT_THAT(line, HasSubstr(R"("current":"v1","ramping":"v2","percent":33.3,)"));
  EXPECT_THAT(line, HasSubstr(R"("steps":[5,33.3,100],)"));
}

TEST(RolloutView, JsonTellsNoRampFromARampToUnversioned) {
  v1::Ramp ramp;
  EXPECT_THAT(RampJson("ci", ramp).Line(), HasSubstr(R"("ramping":null)"));
  ramp.set_ramping("");
  EXPECT_THAT(RampJson("ci", ramp).Line(), HasSubstr(R"("ramping":"")"));
}

}  // namespace
}  // namespace muster::cli
