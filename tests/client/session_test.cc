// The library against a real server and handler worker, all in this process.

#include "muster/session.h"

#include <filesystem>
#include <thread>

#include <gmock/gmock.h>

#include "base/limits.h"
#include "base/random.h"
#include "muster/handlers.h"
#include "server/server.h"

namespace muster {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

std::vector<std::string> Payloads(int batch, int count, std::size_t padding = 0) {
  std::vector<std::string> payloads(count, std::string(padding, '.'));
  for (int i = 0; i < count; ++i) payloads[i] += fmt::format("{}/{}", batch, i);
  return payloads;
}

std::vector<std::string> Values(const Result<JobResults>& results) {
  std::vector<std::string> values;
  if (!results) ADD_FAILURE() << results.error().message;
  for (const v1::TaskResult& task : results.value_or(JobResults()).tasks) {
    values.push_back(ValueOf(task).value_or("failed"));
  }
  return values;
}

// Rank 1 fails the gang's first run.
std::expected<std::string, std::string> Member(const HandlerCall& call) {
  if (call.gang->rank == 1 && call.attempt == 1) return std::unexpected("not yet");
  return fmt::format("{} of {} with {} card", call.gang->rank, call.gang->peers.size(),
                     call.gpus.size());
}

class SessionTest : public testing::Test {
 protected:
  void SetUp() override {
    server_ = server::Server::Start(options_).value();
    options_.listen = server_->grpc_address();
    endpoint_ = {.server = "grpc://" + options_.listen, .token = server_->token()};
    const Handler echo = [](const HandlerCall& call) { return std::string(call.payload); };
    const Handler refuse = [](const HandlerCall&) { return std::unexpected("not today"); };
    worker_ = MakeHandlerWorker({.endpoint = endpoint_, .cpu_millis = 4000, .gpus = 2},
                                {{"echo", echo}, {"refuse", refuse}, {"member", Member}})
                  .value();
    worker_thread_ = std::jthread([this] { EXPECT_TRUE(worker_->Run()); });
  }

  void TearDown() override {
    worker_->Stop();
    worker_thread_.join();
    server_.reset();
    std::filesystem::remove_all(options_.home);
  }

  void StopServer() { server_.reset(); }
  void StartServer() { server_ = server::Server::Start(options_).value(); }

  int CountJobs() { return Client({.endpoint = endpoint_}).ListJobs({}).value().jobs_size(); }

  server::Options options_{.home = testing::TempDir() + "muster-" + RandomToken(),
                           .listen = "127.0.0.1:0",
                           .http = "127.0.0.1:0"};
  Endpoint endpoint_;
  std::unique_ptr<server::Server> server_;
  std::unique_ptr<Worker> worker_;
  std::jthread worker_thread_;
};

TEST_F(SessionTest, ReturnsResultsAndErrorsAndOutlivesARefusal) {
  Session session(Client({.endpoint = endpoint_}));
  EXPECT_THAT(session.Call("refuse", "").error().message, HasSubstr("not today"));
  EXPECT_EQ(session.Call("echo", std::string(kMaxPayloadBytes + 1, 'x')).error().code,
            Code::kInvalid);
  EXPECT_EQ(session.Call("caf\xe9", "").error().code, Code::kInvalid);
  EXPECT_EQ(session.Call("echo", "\xff"), "\xff");
  EXPECT_EQ(session.pending(), 0);
}

TEST_F(SessionTest, SendsMoreThanEitherSideBuffersBeforeReadingAnything) {
  constexpr std::size_t kPadding = 500 * kKiB;
  Session session(Client({.endpoint = endpoint_}));
  // The last batch is too big for one message.
  const std::vector<int> sizes = {16, 16, 16, 16, 16, 16, 40};
  std::vector<Ticket> tickets;
  tickets.reserve(sizes.size());
  for (const int size : sizes) {
    tickets.push_back(session.Submit("echo", Payloads(size, size, kPadding)).value());
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    EXPECT_TRUE(Values(session.Await(tickets[i])) == Payloads(sizes[i], sizes[i], kPadding)) << i;
  }
}

TEST_F(SessionTest, RestartsNeitherLoseNorRepeatAJob) {
  constexpr int kBatches = 60;
  constexpr int kSize = 200;
  Session session(Client({.endpoint = endpoint_}));
  std::vector<Ticket> tickets;
  for (int batch = 0; batch < kBatches; ++batch) {
    tickets.push_back(session.Submit("echo", Payloads(batch, kSize)).value());
    if (batch % 20 == 19) {
      StopServer();
      StartServer();
    }
  }
  for (int batch = 0; batch < kBatches; ++batch) {
    EXPECT_EQ(Values(session.Await(tickets[batch])), Payloads(batch, kSize));
  }
  EXPECT_EQ(CountJobs(), kBatches);
}

TEST_F(SessionTest, JobsThatAreSentTogetherAreAnsweredSinglyAndOutlastARestart) {
  const std::vector<std::string> payloads = Payloads(1, 900, 5000);
  std::vector<v1::SubmitRequest> jobs(payloads.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].mutable_spec()->set_handler("echo");
    jobs[i].add_inputs(payloads[i]);
  }
  jobs.back().set_queue("a..b");
  Session session(Client({.endpoint = endpoint_}));
  const std::vector<Ticket> tickets = session.SubmitAll(jobs).value();
  StopServer();
  StartServer();
  EXPECT_EQ(session.Await(tickets.back()).error().code, Code::kInvalid);
  for (std::size_t i = 0; i + 1 < jobs.size(); ++i)
    ASSERT_TRUE(Values(session.Await(tickets[i])) == std::vector{payloads[i]}) << i;
  v1::ListJobsRequest newest;
  newest.set_newest_first(true);
  EXPECT_EQ(Client({.endpoint = endpoint_}).ListJobs(newest).value().jobs(0).id(), 899);

  jobs.back().set_name("caf\xe9");
  EXPECT_EQ(session.SubmitAll(jobs).error().code, Code::kInvalid);
  EXPECT_EQ(session.pending(), 0);
}

TEST_F(SessionTest, ATicketOutlastsTheClientsPatience) {
  int losses = 0;
  int returns = 0;
  Session session(Client({.endpoint = endpoint_,
                          .patience = 200ms,
                          .on_server_lost = [&](const Error&) { ++losses; },
                          .on_server_back = [&] { ++returns; }}));
  const Ticket ticket = session.Submit("served-by-nobody", {"x"}).value();
  v1::CancelRequest cancel;
  cancel.set_job(std::to_string(session.Accepted(ticket).value().job()));

  StopServer();
  EXPECT_EQ(session.Await(ticket).error().code, Code::kUnavailable);
  StartServer();
  ASSERT_TRUE(Client({.endpoint = endpoint_}).Cancel(cancel));
  EXPECT_EQ(session.Await(ticket).value().tasks.at(0).state(), v1::TASK_STATE_CANCELLED);
  EXPECT_EQ(losses, 1);
  EXPECT_EQ(returns, 1);
}

TEST_F(SessionTest, AGangsResultsAreThoseOfItsLastRun) {
  v1::SubmitRequest job;
  job.set_count(2);
  job.mutable_gang();
  v1::TaskSpec& spec = *job.mutable_spec();
  spec.set_handler("member");
  spec.set_retries(1);
  spec.set_backoff_ms(0);
  spec.mutable_resources()->set_gpu_millis(1000);
  Session session(Client({.endpoint = endpoint_}));
  EXPECT_THAT(Values(session.Await(session.Submit(job).value())),
              testing::ElementsAre("0 of 2 with 1 card", "1 of 2 with 1 card"));
}

TEST_F(SessionTest, AStopEndsAWait) {
  std::stop_source stop;
  Session session(Client({.endpoint = endpoint_, .stop = stop.get_token()}));
  const Ticket ticket = session.Submit("served-by-nobody", {"x"}).value();
  ASSERT_TRUE(session.Accepted(ticket));
  const std::jthread stopper([&] { stop.request_stop(); });
  EXPECT_EQ(session.Await(ticket).error().code, Code::kCancelled);
}

}  // namespace
}  // namespace muster
