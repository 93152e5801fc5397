#pragma once

#include <functional>

#include "muster/v1/activity.pb.h"
#include "muster/v1/files.pb.h"
#include "muster/v1/fleets.pb.h"
#include "muster/v1/jobs.pb.h"
#include "muster/v1/pool.pb.h"
#include "muster/v1/queues.pb.h"
#include "muster/v1/rollouts.pb.h"
#include "muster/v1/tokens.pb.h"
#include "muster/v1/work.pb.h"
#include "server/api/backend.h"

// The API, free of any transport. The .proto files describe each call, and admission.cc
// says which roles may make it.
namespace muster::server {

// jobs.cc
Result<v1::SubmitResponse> Handle(const Call& call, const v1::SubmitRequest& request);
Result<v1::Job> Handle(const Call& call, const v1::GetJobRequest& request);
Result<v1::ListJobsResponse> Handle(const Call& call, const v1::ListJobsRequest& request);
Result<v1::CancelResponse> Handle(const Call& call, const v1::CancelRequest& request);
Result<v1::RetryResponse> Handle(const Call& call, const v1::RetryRequest& request);

// explain.cc
Result<v1::Explanation> Handle(const Call& call, const v1::ExplainRequest& request);

// activity.cc
Result<v1::JobSummary> Handle(const Call& call, const v1::SummarizeJobRequest& request);
Result<v1::ListEventsResponse> Handle(const Call& call, const v1::ListEventsRequest& request);
Result<v1::History> Handle(const Call& call, const v1::GetHistoryRequest& request);

// tasks.cc
Result<v1::ListTasksResponse> Handle(const Call& call, const v1::ListTasksRequest& request);

// logs.cc. `send` blocks while the reader is slow, and returns false once it has gone.
using LogSink = std::function<bool(const v1::LogChunk&)>;
Result<> Handle(const Call& call, const v1::ReadLogsRequest& request, const LogSink& send);
Result<v1::AppendOutputResponse> Handle(const Call& call, const v1::AppendOutputRequest& request);

// files.cc
Result<v1::UploadResponse> Handle(const Call& call, const v1::UploadRequest& request);
Result<v1::ListFilesResponse> Handle(const Call& call, const v1::ListFilesRequest& request);
Result<> Handle(const Call& call, const v1::ReadFileRequest& request,
                const std::function<bool(const v1::FileChunk&)>& send);

// pool.cc
Result<v1::ListWorkersResponse> Handle(const Call& call, const v1::ListWorkersRequest& request);
Result<v1::Worker> Handle(const Call& call, const v1::ChangeWorkerRequest& request);
Result<v1::ListWorkersResponse> Handle(const Call& call, const v1::ChangeLabelRuleRequest& request);
Result<v1::Overview> Handle(const Call& call, const v1::GetOverviewRequest& request);
Result<v1::ListPartitionsResponse> Handle(const Call& call,
                                          const v1::ListPartitionsRequest& request);

// queues.cc
Result<v1::ApplyQueuesResponse> Handle(const Call& call, const v1::ApplyQueuesRequest& request);
Result<v1::ListQueuesResponse> Handle(const Call& call, const v1::ListQueuesRequest& request);
Result<v1::MoveJobResponse> Handle(const Call& call, const v1::MoveJobRequest& request);
Result<v1::GetUsageResponse> Handle(const Call& call, const v1::GetUsageRequest& request);

// rollouts.cc
Result<v1::ChangeRolloutResponse> Handle(const Call& call, const v1::ChangeRolloutRequest& request);
Result<v1::ListDeploymentsResponse> Handle(const Call& call,
                                           const v1::ListDeploymentsRequest& request);

// fleets.cc. A file may name another partition than its call does.
std::string PartitionFor(const Call& call, const v1::ApplyFleetRequest& request);
Result<v1::ApplyFleetResponse> Handle(const Call& call, const v1::ApplyFleetRequest& request);
Result<v1::Fleet> Handle(const Call& call, const v1::ScaleFleetRequest& request);
Result<v1::Fleet> Handle(const Call& call, const v1::DeleteFleetRequest& request);
Result<v1::ListFleetsResponse> Handle(const Call& call, const v1::ListFleetsRequest& request);
Result<v1::GetTemplateResponse> Handle(const Call& call, const v1::GetTemplateRequest& request);

// tokens.cc
Result<v1::CreateTokenResponse> Handle(const Call& call, const v1::CreateTokenRequest& request);
Result<v1::ListTokensResponse> Handle(const Call& call, const v1::ListTokensRequest& request);
Result<v1::Token> Handle(const Call& call, const v1::RevokeTokenRequest& request);
Result<v1::Caller> Handle(const Call& call, const v1::GetCallerRequest& request);
Result<v1::Ticket> Handle(const Call& call, const v1::CreateTicketRequest& request);
Result<v1::Pass> Handle(const Call& call, const v1::SignInRequest& request);

}  // namespace muster::server
