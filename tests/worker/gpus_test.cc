#include "client/worker/gpus.h"

#include <cstdlib>

#include <gmock/gmock.h>

#include "base/file.h"
#include "support/scratch.h"
#include "worker/launch.h"

namespace muster::client {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

constexpr std::string_view kListing = R"(GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aa11)
GPU 1: NVIDIA A100-SXM4-80GB (UUID: GPU-bb22)
  MIG 1g.10gb     Device  0: (UUID: MIG-cc33)
GPU 2: Tesla T4 (UUID: GPU-dd44)
GPU 3: NVIDIA GeForce RTX 3080 Ti (UUID: GPU-ee55)
)";

std::vector<std::string> Models(const std::vector<Card>& cards) {
  std::vector<std::string> models;
  models.reserve(cards.size());
  for (const Card& card : cards) models.push_back(card.model);
  return models;
}

TEST(Cards, AreNamedAsPeopleNameThem) {
  EXPECT_THAT(Models(ParseCards(kListing)), ElementsAre("H100", "A100", "T4", "RTX-3080-Ti"));
}

TEST(Cards, AreVisibleByIndexOrUuidUpToTheFirstBadEntry) {
  const auto visible = [](const char* entries) {
    return Models(VisibleCards(ParseCards(kListing), entries));
  };
  EXPECT_THAT(visible("2, GPU-aa,MIG-cc33"), ElementsAre("T4", "H100", "A100"));
  EXPECT_THAT(visible("0,4,1"), ElementsAre("H100"));
  EXPECT_THAT(visible("-1"), IsEmpty());
  EXPECT_THAT(visible(""), IsEmpty());
}

// With nothing on the PATH but what the test puts there.
class Detection : public testing::Test {
 protected:
  void SetUp() override { ::setenv("PATH", programs_.path().c_str(), 1); }
  void TearDown() override { ::setenv("PATH", path_.c_str(), 1); }

  void Install(const std::string& script) {
    ASSERT_TRUE(ReplaceFile(programs_ / "nvidia-smi", "#!/bin/sh\n" + script));
    std::filesystem::permissions(programs_ / "nvidia-smi", std::filesystem::perms::owner_all);
  }

  const std::string path_ = std::getenv("PATH");
  const Scratch programs_;
};

TEST_F(Detection, FindsNoneWithoutTheProgram) { EXPECT_THAT(DetectCards(1min).value(), IsEmpty()); }

TEST_F(Detection, PassesOnAComplaint) {
  Install("echo 'Driver/library version mismatch' >&2; exit 18");
  EXPECT_THAT(DetectCards(1min).error().message, HasSubstr("version mismatch"));
}

TEST_F(Detection, GivesUpOnAProgramThatHangs) {
  Install("/bin/sleep 3600");
  EXPECT_EQ(DetectCards(50ms).error().code, Code::kTimedOut);
}

TEST(Launch, LeavesOutAListOfPeersThatLinuxWouldRefuse) {
  TaskKind kind;
  for (int rank = 0; rank < 10'000; ++rank) kind.gang.add_peers("192.0.2.100.example");
  const Task member{.kind = std::make_shared<const TaskKind>(kind)};
  const process::Launch launch = worker::PrepareLaunch(member, {}, /*offers_gpus=*/false);
  EXPECT_THAT(launch.env, Contains("MUSTER_SIZE=10000"));
  EXPECT_THAT(launch.env, Not(Contains(StartsWith("MUSTER_PEERS="))));
}

}  // namespace
}  // namespace muster::client
