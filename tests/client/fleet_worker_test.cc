// A fleet's worker whose server does not come back.

#include <cstdlib>
#include <future>

#include <gmock/gmock.h>

#include "client/worker/executor.h"
#include "muster/handlers.h"
#include "support/scratch.h"

namespace muster {
namespace {

using namespace std::chrono_literals;

class Idler final : public client::Executor {
  void Describe(v1::Hello& /*hello*/) const override {}
  std::optional<v1::Report> Run(const client::TaskPtr& /*task*/,
                                const Deliver& /*deliver*/) override {
    return std::nullopt;
  }
};

// With a home in which no server has ever run.
class FleetWorkerTest : public testing::Test {
 protected:
  void SetUp() override {
    ::setenv("MUSTER_HOME", home_.path().c_str(), /*replace=*/1);
    ::unsetenv("MUSTER_SERVER");
  }
  void TearDown() override { ::unsetenv("MUSTER_HOME"); }

  const Scratch home_;
  WorkerOptions options_{.name = "ci-1", .gpus = 0, .fleet = "ci", .fleet_patience = 0ms};
};

TEST_F(FleetWorkerTest, GivesUpOnItsTemplate) {
  EXPECT_EQ(MakeHandlerWorker(options_, {}).value()->Run().error().code, Code::kUnavailable);
}

TEST_F(FleetWorkerTest, GivesUpOnceItHasItsTemplateToo) {
  const auto worker = client::MakeWorker(options_, std::make_unique<Idler>());
  EXPECT_THAT(worker->Run().error().message, testing::HasSubstr("with no server"));
}

TEST_F(FleetWorkerTest, AWorkerOfNoFleetWaitsUntilItIsStopped) {
  options_.fleet.clear();
  const auto worker = client::MakeWorker(options_, std::make_unique<Idler>());
  auto ended = std::async(std::launch::async, [&] { return worker->Run(); });
  EXPECT_EQ(ended.wait_for(50ms), std::future_status::timeout);
  worker->Stop();
  EXPECT_TRUE(ended.get());
}

}  // namespace
}  // namespace muster
