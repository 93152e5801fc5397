#include "muster/client.h"

#include <map>
#include <utility>

#include "base/limits.h"
#include "client/link.h"
#include "client/submission.h"

namespace muster {
namespace {

using client::Call;
using client::Retrier;
using More = Call::More;

template <typename Response>
Result<Response> ReadAnswer(Call& call) {
  Response response;
  if (!call.Read(response)) return std::unexpected(call.FinishEarly());
  MUSTER_TRY(call.Finish());
  return response;
}

template <typename Response>
Result<Response> Ask(client::Link& link, std::string method, const client::Message& request) {
  Retrier retrier(link, std::move(method));
  while (true) {
    MUSTER_ASSIGN(const auto call, retrier.Start(request, More::kNo));
    Result<Response> response = ReadAnswer<Response>(*call);
    if (response) return response;
    MUSTER_TRY(retrier.WaitOut(std::move(response).error()));
  }
}

// For a request that is not safe to repeat. The caller first makes one that is, which waits out an
// absence; its other errors are left for this one to meet. `if_lost` says what to do in doubt.
template <typename Response, typename Other>
Result<Response> AskOnce(client::Link& link, const Result<Other>& rehearsal,
                         const std::string& method, const client::Message& request,
                         std::string_view if_lost) {
  if (!rehearsal && rehearsal.error().code == Code::kUnavailable) {
    return std::unexpected(rehearsal.error());
  }
  const auto call = link.TryStart(method, request, More::kNo);
  Result<Response> response = call ? ReadAnswer<Response>(**call) : std::unexpected(call.error());
  if (response || response.error().code != Code::kUnavailable) return response;
  return Fail(Code::kUnavailable, "{}; {}", response.error().message, if_lost);
}

// Adds inputs until the message is full or they end.
Result<More> Fill(v1::SubmitRequest& message, Inputs& inputs) {
  constexpr std::size_t kFramingBytes = 4;
  for (std::size_t bytes = 0; bytes < kFullMessageBytes;) {
    MUSTER_ASSIGN(std::optional<std::string> input, inputs.Next());
    message.set_last(!input);
    if (!input) return More::kNo;
    if (input->size() > kMaxPayloadBytes) {
      return Fail(Code::kInvalid, "an input is over {} MiB", kMaxPayloadBytes / kMiB);
    }
    bytes += input->size() + kFramingBytes;
    message.add_inputs(*std::move(input));
  }
  return More::kYes;
}

// Sends what follows the first message, for as long as the server listens.
Result<> SendRest(Call& call, Inputs& inputs) {
  for (More more = More::kYes; more == More::kYes;) {
    v1::SubmitRequest message;
    MUSTER_ASSIGN(more, Fill(message, inputs));
    if (!call.Write(message, more)) break;
  }
  return {};
}

// A job's own inputs, taken out of it to be streamed.
class HeldInputs final : public Inputs {
 public:
  explicit HeldInputs(v1::SubmitRequest& job) { inputs_.Swap(job.mutable_inputs()); }

  Result<std::optional<std::string>> Next() override {
    if (next_ == inputs_.size()) return std::nullopt;
    return inputs_.Get(next_++);
  }

  bool Rewind() override {
    next_ = 0;
    return true;
  }

 private:
  google::protobuf::RepeatedPtrField<std::string> inputs_;
  int next_ = 0;
};

}  // namespace

Client::Client(ClientOptions options) : link_(std::make_shared<client::Link>(std::move(options))) {}

Result<v1::SubmitResponse> Client::Submit(v1::SubmitRequest job) {
  MUSTER_TRY(client::PrepareSubmission(job));
  if (client::FitsOneMessage(job)) {
    return Ask<v1::SubmitResponse>(*link_, "/muster.v1.Jobs/Submit", job);
  }
  HeldInputs inputs(job);
  return SubmitStream(std::move(job), inputs);
}

Result<v1::SubmitResponse> Client::SubmitStream(v1::SubmitRequest job, Inputs& inputs) {
  MUSTER_TRY(client::PrepareSubmission(job));
  Retrier retrier(*link_, "/muster.v1.Jobs/SubmitStream");
  while (true) {
    v1::SubmitRequest first = job;
    MUSTER_ASSIGN(const More more, Fill(first, inputs));
    if (first.inputs().empty()) return Fail(Code::kInvalid, "there are no inputs");
    if (more == More::kNo) return Ask<v1::SubmitResponse>(*link_, "/muster.v1.Jobs/Submit", first);

    MUSTER_ASSIGN(const auto call, retrier.Start(first, more));
    MUSTER_TRY(SendRest(*call, inputs));
    Result<v1::SubmitResponse> response = ReadAnswer<v1::SubmitResponse>(*call);
    if (response) return response;
    if (response.error().code == Code::kUnavailable && !inputs.Rewind()) {
      return Fail(Code::kUnavailable,
                  "{}, and the input cannot be read again; the job exists whole or not at all",
                  response.error().message);
    }
    MUSTER_TRY(retrier.WaitOut(std::move(response).error()));
  }
}

Result<v1::Job> Client::GetJob(const v1::GetJobRequest& request) {
  return Ask<v1::Job>(*link_, "/muster.v1.Jobs/GetJob", request);
}

Result<v1::ListJobsResponse> Client::ListJobs(const v1::ListJobsRequest& request) {
  return Ask<v1::ListJobsResponse>(*link_, "/muster.v1.Jobs/ListJobs", request);
}

Result<v1::ListTasksResponse> Client::ListTasks(const v1::ListTasksRequest& request) {
  return Ask<v1::ListTasksResponse>(*link_, "/muster.v1.Jobs/ListTasks", request);
}

Result<> Client::ReadLogs(v1::ReadLogsRequest request,
                          const std::function<Result<>(const v1::LogChunk&)>& on_chunk) {
  Retrier retrier(*link_, "/muster.v1.Jobs/ReadLogs");
  std::map<std::uint64_t, v1::LogPosition> reached;  // By task, when their chunks mix.
  for (const v1::LogPosition& position : request.resume_each()) reached[position.task()] = position;
  while (true) {
    request.clear_resume_each();
    for (const auto& [task, position] : reached) *request.add_resume_each() = position;
    MUSTER_ASSIGN(const auto call, retrier.Start(request, More::kNo));
    for (v1::LogChunk chunk; call->Read(chunk);) {
      retrier.Reset();
      MUSTER_TRY(on_chunk(chunk));
      (request.interleave() ? reached[chunk.next().task()] : *request.mutable_resume()) =
          chunk.next();
    }
    Result<> finished = call->Finish();
    if (finished) return {};
    MUSTER_TRY(retrier.WaitOut(std::move(finished).error()));
  }
}

Result<v1::CancelResponse> Client::Cancel(const v1::CancelRequest& request) {
  return Ask<v1::CancelResponse>(*link_, "/muster.v1.Jobs/Cancel", request);
}

Result<v1::RetryResponse> Client::Retry(const v1::RetryRequest& request) {
  v1::GetJobRequest rehearsal;
  rehearsal.set_job(request.job());
  return AskOnce<v1::RetryResponse>(
      *link_, GetJob(rehearsal), "/muster.v1.Jobs/Retry", request,
      "it may have retried the tasks, so look in `muster tasks` before you ask again");
}

Result<v1::Explanation> Client::Explain(const v1::ExplainRequest& request) {
  return Ask<v1::Explanation>(*link_, "/muster.v1.Jobs/Explain", request);
}

Result<v1::ListPartitionsResponse> Client::ListPartitions(
    const v1::ListPartitionsRequest& request) {
  return Ask<v1::ListPartitionsResponse>(*link_, "/muster.v1.Pool/ListPartitions", request);
}

Result<v1::ListWorkersResponse> Client::ListWorkers(const v1::ListWorkersRequest& request) {
  return Ask<v1::ListWorkersResponse>(*link_, "/muster.v1.Pool/ListWorkers", request);
}

Result<v1::Worker> Client::ChangeWorker(const v1::ChangeWorkerRequest& request) {
  return Ask<v1::Worker>(*link_, "/muster.v1.Pool/ChangeWorker", request);
}

Result<v1::ListWorkersResponse> Client::ChangeLabelRule(const v1::ChangeLabelRuleRequest& request) {
  return Ask<v1::ListWorkersResponse>(*link_, "/muster.v1.Pool/ChangeLabelRule", request);
}

Result<v1::Overview> Client::GetOverview(const v1::GetOverviewRequest& request) {
  return Ask<v1::Overview>(*link_, "/muster.v1.Pool/GetOverview", request);
}

Result<v1::ApplyQueuesResponse> Client::ApplyQueues(const v1::ApplyQueuesRequest& request) {
  return Ask<v1::ApplyQueuesResponse>(*link_, "/muster.v1.Queues/ApplyQueues", request);
}

Result<v1::ListQueuesResponse> Client::ListQueues(const v1::ListQueuesRequest& request) {
  return Ask<v1::ListQueuesResponse>(*link_, "/muster.v1.Queues/ListQueues", request);
}

Result<v1::MoveJobResponse> Client::MoveJob(const v1::MoveJobRequest& request) {
  return Ask<v1::MoveJobResponse>(*link_, "/muster.v1.Queues/MoveJob", request);
}

Result<v1::GetUsageResponse> Client::GetUsage(const v1::GetUsageRequest& request) {
  return Ask<v1::GetUsageResponse>(*link_, "/muster.v1.Queues/GetUsage", request);
}

Result<v1::ChangeRolloutResponse> Client::ChangeRollout(const v1::ChangeRolloutRequest& request) {
  return Ask<v1::ChangeRolloutResponse>(*link_, "/muster.v1.Rollouts/ChangeRollout", request);
}

Result<v1::ListDeploymentsResponse> Client::ListDeployments(
    const v1::ListDeploymentsRequest& request) {
  return Ask<v1::ListDeploymentsResponse>(*link_, "/muster.v1.Rollouts/ListDeployments", request);
}

Result<v1::ApplyFleetResponse> Client::ApplyFleet(const v1::ApplyFleetRequest& request) {
  return Ask<v1::ApplyFleetResponse>(*link_, "/muster.v1.Fleets/ApplyFleet", request);
}

Result<v1::Fleet> Client::ScaleFleet(const v1::ScaleFleetRequest& request) {
  return Ask<v1::Fleet>(*link_, "/muster.v1.Fleets/ScaleFleet", request);
}

Result<v1::Fleet> Client::DeleteFleet(const v1::DeleteFleetRequest& request) {
  return Ask<v1::Fleet>(*link_, "/muster.v1.Fleets/DeleteFleet", request);
}

Result<v1::ListFleetsResponse> Client::ListFleets(const v1::ListFleetsRequest& request) {
  return Ask<v1::ListFleetsResponse>(*link_, "/muster.v1.Fleets/ListFleets", request);
}

Result<v1::GetTemplateResponse> Client::GetTemplate(const v1::GetTemplateRequest& request) {
  return Ask<v1::GetTemplateResponse>(*link_, "/muster.v1.Fleets/GetTemplate", request);
}

Result<v1::CreateTokenResponse> Client::CreateToken(const v1::CreateTokenRequest& request) {
  return AskOnce<v1::CreateTokenResponse>(
      *link_, ListTokens({}), "/muster.v1.Tokens/CreateToken", request,
      "it may have made the token, so look in `muster token list` and revoke it");
}

Result<v1::ListTokensResponse> Client::ListTokens(const v1::ListTokensRequest& request) {
  return Ask<v1::ListTokensResponse>(*link_, "/muster.v1.Tokens/ListTokens", request);
}

Result<v1::Token> Client::RevokeToken(const v1::RevokeTokenRequest& request) {
  return Ask<v1::Token>(*link_, "/muster.v1.Tokens/RevokeToken", request);
}

Result<v1::JobSummary> Client::SummarizeJob(const v1::SummarizeJobRequest& request) {
  return Ask<v1::JobSummary>(*link_, "/muster.v1.Jobs/SummarizeJob", request);
}

Result<v1::Caller> Client::GetCaller(const v1::GetCallerRequest& request) {
  return Ask<v1::Caller>(*link_, "/muster.v1.Tokens/GetCaller", request);
}

Result<v1::Ticket> Client::CreateTicket(const v1::CreateTicketRequest& request) {
  return Ask<v1::Ticket>(*link_, "/muster.v1.Tokens/CreateTicket", request);
}

Result<v1::ListEventsResponse> Client::ListEvents(const v1::ListEventsRequest& request) {
  return Ask<v1::ListEventsResponse>(*link_, "/muster.v1.Activity/ListEvents", request);
}

Result<v1::History> Client::GetHistory(const v1::GetHistoryRequest& request) {
  return Ask<v1::History>(*link_, "/muster.v1.Activity/GetHistory", request);
}

}  // namespace muster
