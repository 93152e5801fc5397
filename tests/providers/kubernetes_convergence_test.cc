#include <array>
#include <utility>

#include <gtest/gtest.h>

#include "providers/kubernetes/convergence.h"

namespace muster::providers::kubernetes {
namespace {

using namespace std::chrono_literals;
using enum core::MemberPhase;

Member Named(const std::string& name, core::MemberPhase phase, bool holds_tasks = false) {
  return {.view = {.record = {.name = name, .phase = phase, .node = phase == kUp ? "n1" : ""},
                   .holds_tasks = holds_tasks}};
}

PodState PodOf(const std::string& name) {
  return {.name = name, .uid = "uid of " + name, .safe_to_evict = false};
}

Result<> Failure(Code code) { return Fail(code, "no"); }

class KubernetesConvergence : public testing::Test {
 protected:
  void Want(std::vector<Member> members) { site_.Want({.members = std::move(members)}, now_); }

  // Takes the steps that are due, each with this outcome, and names them.
  std::string Steps(const Result<>& outcome = {}) {
    constexpr std::array kNames = {"protect", "delete", "look",  "delete-secret",
                                   "secret",  "create", "expose"};
    std::string names;
    for (const Step& step : site_.Plan(now_)) {
      site_.Took(step, outcome, now_);
      Append(names, kNames.at(std::to_underlying(step.kind)), step.name);
    }
    return names;
  }

  std::string Reports() {
    constexpr std::array kNames = {"started", "broken", "no-room", "stopped", "trouble"};
    std::string names;
    for (const core::ProviderReport& report : site_.TakeReports(now_)) {
      Append(names, kNames.at(std::to_underlying(report.kind)), report.member);
      last_ = report;
    }
    return names;
  }

  // Brings member "a" to where its Pod is to be created.
  void Order() {
    Want({Named("a", kOrdered)});
    site_.Listed({});
    ASSERT_EQ(Steps(), "secret");
  }

  Convergence site_;
  MonoTime now_{1h};
  core::ProviderReport last_;

 private:
  static void Append(std::string& names, const std::string& kind, const std::string& name) {
    names += (names.empty() ? "" : ", ") + kind + (name.empty() ? "" : " " + name);
  }
};

TEST_F(KubernetesConvergence, AStartIsReportedUntilItShowsAndAgainWithTheNode) {
  Order();
  EXPECT_EQ(Steps(), "create a");
  PodState pod = PodOf("a");
  site_.Saw(pod);
  EXPECT_EQ(Reports(), "started a");
  EXPECT_EQ(Reports(), "");
  now_ += 1s;
  EXPECT_EQ(Reports(), "started a");

  Want({Named("a", kStarting)});
  now_ += 1s;
  EXPECT_EQ(Reports(), "");
  pod.node = "n1";
  site_.Saw(pod);
  EXPECT_EQ(Reports(), "started a");
  EXPECT_EQ(last_.node, "n1");
  EXPECT_EQ(Steps(), "");
}

TEST_F(KubernetesConvergence, AViewThatLagsNeverMakesAPodGone) {
  Order();
  EXPECT_EQ(Steps(), "create a");
  site_.Listed({});
  EXPECT_EQ(Steps(), "");
  now_ += 10s;
  EXPECT_EQ(Steps(), "look a");
  EXPECT_EQ(Reports(), "");
  now_ += 10s;
  EXPECT_EQ(Steps(Failure(Code::kNotFound)), "look a");
  EXPECT_EQ(Reports(), "broken a");
  EXPECT_EQ(Steps(), "");
}

TEST_F(KubernetesConvergence, ANameThatIsTakenIsSuccessOnlyIfThePodIsItsOwn) {
  Order();
  EXPECT_EQ(Steps(Failure(Code::kAlreadyExists)), "create a");
  EXPECT_EQ(Reports(), "");
  EXPECT_EQ(Steps(Failure(Code::kAlreadyExists)), "look a");
  EXPECT_EQ(Reports(), "broken a");
  Want({Named("a", kStopping)});
  EXPECT_EQ(Steps(), "delete-secret");
  EXPECT_EQ(Reports(), "stopped a");
}

TEST_F(KubernetesConvergence, ARefusedCreateBreaksTheMemberAndAFailedOneIsRepeated) {
  Order();
  for (const Code code : {Code::kExhausted, Code::kUnavailable, Code::kUnauthenticated}) {
    EXPECT_EQ(Steps(Failure(code)), "create a");
  }
  EXPECT_EQ(Reports(), "trouble a");
  EXPECT_EQ(Steps(Failure(Code::kPermissionDenied)), "create a");
  EXPECT_EQ(Reports(), "broken a");
  EXPECT_EQ(last_.message, "cannot create its Pod: no");
  EXPECT_EQ(Steps(), "");
}

TEST_F(KubernetesConvergence, AStopWaitsOutACreateThatGotNoAnswer) {
  Order();
  EXPECT_EQ(Steps(Failure(Code::kUnavailable)), "create a");
  EXPECT_EQ(Reports(), "trouble a");
  Want({Named("a", kStopping)});
  EXPECT_EQ(Steps(), "delete-secret");
  EXPECT_EQ(Steps(), "");
  EXPECT_EQ(Reports(), "");

  site_.Saw(PodOf("a"));
  EXPECT_EQ(Steps(), "delete a");
  EXPECT_EQ(Steps(), "");
  EXPECT_EQ(Reports(), "");
  site_.SawDeleted(PodOf("a"));
  EXPECT_EQ(Reports(), "stopped a");
}

TEST_F(KubernetesConvergence, TheSecretGoesBeforeTheLastMember) {
  Want({Named("a", kStopping), Named("b", kUp)});
  site_.Listed({PodOf("b")});
  EXPECT_EQ(Steps(Failure(Code::kNotFound)), "look a");
  EXPECT_EQ(Reports(), "stopped a");

  Want({Named("b", kStopping)});
  site_.SawDeleted(PodOf("b"));
  EXPECT_EQ(Steps(Failure(Code::kUnavailable)), "delete-secret");
  EXPECT_EQ(Reports(), "trouble b");
  EXPECT_EQ(Steps(), "delete-secret");
  EXPECT_EQ(Reports(), "stopped b");

  Want({Named("c", kOrdered)});
  EXPECT_EQ(Steps(), "secret");
}

TEST_F(KubernetesConvergence, OnlyAMemberThatCanHaveNoPodLeavesAClusterNeverReached) {
  Member inherited = Named("b", kStopping);
  inherited.is_inherited = true;
  Want({Named("a", kStopping), inherited});
  EXPECT_EQ(Steps(), "");
  EXPECT_EQ(Reports(), "stopped a");
}

TEST_F(KubernetesConvergence, PodsOfNoMemberAreDeleted) {
  site_.Want({.members = {Named("a", kUp)}, .elsewhere = {"b"}}, now_);
  site_.Listed({PodOf("a"), PodOf("b"), PodOf("c")});
  EXPECT_EQ(Steps(), "delete c");
  EXPECT_EQ(Reports(), "");
}

TEST_F(KubernetesConvergence, NoRoomIsTroubleUnlessTheMemberIsGathering) {
  Member gathering = Named("b", kStarting);
  gathering.view.record.is_gathering = true;
  Want({Named("a", kStarting), gathering});
  for (PodState pod : {PodOf("a"), PodOf("b")}) {
    pod.is_unschedulable = true;
    pod.obstacle = "no room";
    site_.Saw(pod);
  }
  EXPECT_EQ(Reports(), "trouble a, no-room b");
}

TEST_F(KubernetesConvergence, AnEvictedWorkerIsBrokenOnlyOnceItHasGone) {
  Want({Named("a", kUp, /*holds_tasks=*/true)});
  PodState pod = PodOf("a");
  pod.disruption = "was evicted";
  site_.Listed({pod});
  EXPECT_EQ(Reports(), "");
  site_.SawDeleted(pod);
  EXPECT_EQ(Reports(), "broken a");
  EXPECT_EQ(last_.message, "was evicted");
}

TEST_F(KubernetesConvergence, ABusyWorkerIsProtectedAtOnceAndExposedOnlyAfterAWhile) {
  const auto pass = [&](Duration time, bool holds_tasks) {
    now_ += time;
    Want({Named("a", kUp, holds_tasks)});
    return Steps();
  };
  site_.Listed({PodOf("a")});
  EXPECT_EQ(pass(0s, false), "");
  EXPECT_EQ(pass(3s, false), "expose a");
  // The watch has yet to show that.
  site_.Saw(PodOf("a"));
  EXPECT_EQ(pass(0s, true), "protect a");
  for (int i = 0; i < 10; ++i) EXPECT_EQ(pass(1s, i % 2 == 1), "");
  EXPECT_EQ(pass(1s, false), "");
  EXPECT_EQ(pass(3s, false), "expose a");
}

TEST_F(KubernetesConvergence, APatchThatGotNoAnswerMayHaveExposedTheWorker) {
  Want({Named("a", kUp)});
  site_.Listed({PodOf("a")});
  now_ += 3s;
  EXPECT_EQ(Steps(Failure(Code::kUnavailable)), "expose a");
  Want({Named("a", kUp, /*holds_tasks=*/true)});
  EXPECT_EQ(Steps(), "protect a");
}

}  // namespace
}  // namespace muster::providers::kubernetes
