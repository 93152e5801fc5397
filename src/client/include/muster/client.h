#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "muster/endpoint.h"
#include "muster/result.h"
#include "muster/v1/activity.pb.h"
#include "muster/v1/fleets.pb.h"
#include "muster/v1/jobs.pb.h"
#include "muster/v1/pool.pb.h"
#include "muster/v1/queues.pb.h"
#include "muster/v1/rollouts.pb.h"
#include "muster/v1/tokens.pb.h"

namespace muster {

namespace client {
class Link;
}

struct ClientOptions {
  static constexpr auto kForever = std::chrono::milliseconds::max();

  Endpoint endpoint;
  // How long a call keeps trying while the server is away, before it fails with kUnavailable.
  std::chrono::milliseconds patience = std::chrono::minutes(1);
  // The same until a server has first been reached, when a mistake is likelier than a restart.
  std::chrono::milliseconds first_patience = std::chrono::seconds(3);
  // Makes every call, under way or later, fail with kCancelled. It cancels no job.
  std::stop_token stop;
  // Each is called once per outage, on the thread of the call that noticed.
  std::function<void(const Error&)> on_server_lost;
  std::function<void()> on_server_back;
};

// The lines or payloads of a job, one at a time.
class Inputs {
 public:
  virtual ~Inputs() = default;

  // Empty at the end.
  virtual Result<std::optional<std::string>> Next() = 0;
  // Goes back to the first, if it can.
  virtual bool Rewind() = 0;
};

// The calls of the files in proto/muster/v1, which describe them. Each blocks, and is repeated if
// the server goes away meanwhile. Thread-safe; copies share a connection, made by the first call.
class Client {
 public:
  explicit Client(ClientOptions options = {});

  Result<v1::SubmitResponse> Submit(v1::SubmitRequest job);
  // Submits one job of any number of inputs, in flat memory. If reading them fails there is no
  // job. Past the first message, only inputs that can rewind outlast a restart of the server.
  Result<v1::SubmitResponse> SubmitStream(v1::SubmitRequest job, Inputs& inputs);

  Result<v1::Job> GetJob(const v1::GetJobRequest& request);
  Result<v1::JobSummary> SummarizeJob(const v1::SummarizeJobRequest& request);
  Result<v1::ListJobsResponse> ListJobs(const v1::ListJobsRequest& request);
  Result<v1::ListTasksResponse> ListTasks(const v1::ListTasksRequest& request);
  // Delivers each byte once. An error from `on_chunk` ends the call, and is returned.
  Result<> ReadLogs(v1::ReadLogsRequest request,
                    const std::function<Result<>(const v1::LogChunk&)>& on_chunk);
  Result<v1::CancelResponse> Cancel(const v1::CancelRequest& request);
  // Not repeated once it has been sent, since tasks that had failed again would run a third time.
  Result<v1::RetryResponse> Retry(const v1::RetryRequest& request);
  Result<v1::Explanation> Explain(const v1::ExplainRequest& request);

  Result<v1::ListPartitionsResponse> ListPartitions(const v1::ListPartitionsRequest& request);
  Result<v1::ListWorkersResponse> ListWorkers(const v1::ListWorkersRequest& request);
  Result<v1::Worker> ChangeWorker(const v1::ChangeWorkerRequest& request);
  Result<v1::ListWorkersResponse> ChangeLabelRule(const v1::ChangeLabelRuleRequest& request);
  Result<v1::Overview> GetOverview(const v1::GetOverviewRequest& request);

  Result<v1::ApplyQueuesResponse> ApplyQueues(const v1::ApplyQueuesRequest& request);
  Result<v1::ListQueuesResponse> ListQueues(const v1::ListQueuesRequest& request);
  Result<v1::MoveJobResponse> MoveJob(const v1::MoveJobRequest& request);
  Result<v1::GetUsageResponse> GetUsage(const v1::GetUsageRequest& request);

  Result<v1::ChangeRolloutResponse> ChangeRollout(const v1::ChangeRolloutRequest& request);
  Result<v1::ListDeploymentsResponse> ListDeployments(const v1::ListDeploymentsRequest& request);

  Result<v1::ApplyFleetResponse> ApplyFleet(const v1::ApplyFleetRequest& request);
  Result<v1::Fleet> ScaleFleet(const v1::ScaleFleetRequest& request);
  Result<v1::Fleet> DeleteFleet(const v1::DeleteFleetRequest& request);
  Result<v1::ListFleetsResponse> ListFleets(const v1::ListFleetsRequest& request);
  Result<v1::GetTemplateResponse> GetTemplate(const v1::GetTemplateRequest& request);

  // Not repeated once it has been sent, since that could leave a token that nobody knows of.
  Result<v1::CreateTokenResponse> CreateToken(const v1::CreateTokenRequest& request);
  Result<v1::ListTokensResponse> ListTokens(const v1::ListTokensRequest& request);
  Result<v1::Token> RevokeToken(const v1::RevokeTokenRequest& request);
  Result<v1::Caller> GetCaller(const v1::GetCallerRequest& request);
  Result<v1::Ticket> CreateTicket(const v1::CreateTicketRequest& request);

  Result<v1::ListEventsResponse> ListEvents(const v1::ListEventsRequest& request);
  Result<v1::History> GetHistory(const v1::GetHistoryRequest& request);

 private:
  friend class Session;

  std::shared_ptr<client::Link> link_;
};

}  // namespace muster
