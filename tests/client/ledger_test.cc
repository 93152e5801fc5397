#include "client/ledger.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

namespace muster::client {
namespace {

using testing::ElementsAre;

class LedgerTest : public testing::Test {
 protected:
  Result<> Receive(const std::string& text) {
    v1::SessionResponse response;
    MUSTER_CHECK(google::protobuf::TextFormat::ParseFromString(text, &response));
    return ledger_.Apply(response);
  }

  std::string RequestFor(Ticket ticket) {
    v1::SessionRequest request;
    MUSTER_CHECK(request.ParseFromString(ledger_.RequestFor(ticket)));
    return request.ShortDebugString();
  }

  std::vector<std::string> TakeValues(Ticket ticket) {
    const JobResults results = ledger_.Take(ticket).value();
    std::vector<std::string> values;
    for (const v1::TaskResult& task : results.tasks) {
      const Result<std::string> value = ValueOf(task);
      values.push_back(fmt::format("{} {}", task.task(), value ? *value : value.error().message));
    }
    return values;
  }

  Ledger ledger_;
};

TEST_F(LedgerTest, PutsResultsInOrderAndSpreadsSharedOnes) {
  const Ticket ticket = ledger_.Submit({});
  ASSERT_TRUE(Receive(R"(
      answers { tag: 1 accepted { job: 7 tasks: 4 } }
      progress { job: 7 finished: true
        results { task: 4 state: TASK_STATE_SUCCEEDED outcome { result: "d" } }
        results { task: 1 state: TASK_STATE_FAILED outcome { reason: REASON_EXIT message: "no" } }
        results { task: 2 more_tasks: 1 state: TASK_STATE_CANCELLED }
        results { task: 4 more_tasks: 1 state: TASK_STATE_CANCELLED } })"));
  EXPECT_THAT(TakeValues(ticket),
              ElementsAre("1 handler error: no", "2 cancelled", "3 cancelled", "4 d"));
  EXPECT_EQ(ledger_.size(), 0);
}

TEST_F(LedgerTest, ANewStreamResubmitsTheUnansweredAndResumesTheRest) {
  const Ticket done = ledger_.Submit({});
  const Ticket accepted = ledger_.Submit({});
  const Ticket unanswered = ledger_.Submit({});
  ASSERT_TRUE(Receive(R"(answers { tag: 1 accepted { job: 7 tasks: 1 } }
                         answers { tag: 2 accepted { job: 8 tasks: 2 } }
                         progress { job: 7 finished: true }
                         progress { job: 8 cursor: 41 })"));
  EXPECT_THAT(ledger_.finished(), ElementsAre(done));
  ASSERT_THAT(ledger_.Unfinished(), ElementsAre(accepted, unanswered));
  EXPECT_EQ(RequestFor(accepted), "follows { job: 8 cursor: 41 }");
  EXPECT_EQ(RequestFor(unanswered), "submissions { tag: 3 job { } follow: true }");
}

TEST_F(LedgerTest, ARefusalIsFinalUnlessItAsksForARepeat) {
  const Ticket ticket = ledger_.Submit({});
  EXPECT_FALSE(Receive("answers { tag: 1 refused { code: 14 } }"));
  EXPECT_FALSE(ledger_.IsAnswered(ticket));

  ASSERT_TRUE(Receive("answers { tag: 1 refused { code: 8 retry_after_ms: 1500 } }"));
  const Error error = ledger_.Take(ticket).error();
  EXPECT_EQ(error.code, Code::kExhausted);
  EXPECT_EQ(error.retry_after.count(), 1500);
}

TEST_F(LedgerTest, TicketsThatShareAJobEachGetAllOfIt) {
  const Ticket first = ledger_.Submit({});
  const Ticket second = ledger_.Submit({});
  ASSERT_TRUE(Receive(R"(answers { tag: 1 accepted { job: 7 tasks: 1 } }
      progress { job: 7 results { task: 1 state: TASK_STATE_SUCCEEDED outcome { result: "a" } } })"));
  ASSERT_TRUE(Receive(R"(answers { tag: 2 accepted { job: 7 tasks: 1 existing: true } }
                         progress { job: 7 finished: true })"));
  EXPECT_THAT(TakeValues(first), ElementsAre("1 a"));
  EXPECT_THAT(TakeValues(second), ElementsAre("1 a"));
}

}  // namespace
}  // namespace muster::client
