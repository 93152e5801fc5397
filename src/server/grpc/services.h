#pragma once

#include <string>

#include "muster/v1/activity.grpc.pb.h"
#include "muster/v1/files.grpc.pb.h"
#include "muster/v1/fleets.grpc.pb.h"
#include "muster/v1/jobs.grpc.pb.h"
#include "muster/v1/pool.grpc.pb.h"
#include "muster/v1/queues.grpc.pb.h"
#include "muster/v1/rollouts.grpc.pb.h"
#include "muster/v1/tokens.grpc.pb.h"
#include "muster/v1/work.grpc.pb.h"
#include "server/api/handlers.h"
#include "server/api/submitting.h"
#include "server/grpc/reception.h"

// From gRPC's methods to their handlers. It is a header, and only the door includes it, because
// every file that includes gRPC is slow to compile.
namespace muster::server::services {

class JobsService final : public v1::Jobs::WithAsyncMethod_Session<v1::Jobs::Service> {
 public:
  explicit JobsService(const Reception& reception) : reception_(reception) {}

  Status Submit(ServerContext* context, const v1::SubmitRequest* request,
                v1::SubmitResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetJob(ServerContext* context, const v1::GetJobRequest* request,
                v1::Job* response) override {
    return reception_.Unary(context, request, response);
  }
  Status SummarizeJob(ServerContext* context, const v1::SummarizeJobRequest* request,
                      v1::JobSummary* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListJobs(ServerContext* context, const v1::ListJobsRequest* request,
                  v1::ListJobsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListTasks(ServerContext* context, const v1::ListTasksRequest* request,
                   v1::ListTasksResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status Cancel(ServerContext* context, const v1::CancelRequest* request,
                v1::CancelResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status Retry(ServerContext* context, const v1::RetryRequest* request,
               v1::RetryResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status Explain(ServerContext* context, const v1::ExplainRequest* request,
                 v1::Explanation* response) override {
    return reception_.Unary(context, request, response);
  }

  Status SubmitStream(ServerContext* context, grpc::ServerReader<v1::SubmitRequest>* reader,
                      v1::SubmitResponse* response) override {
    const auto serve = [&](const Call& call) -> Result<> {
      Upload upload(call.backend.engine, call.caller);
      for (v1::SubmitRequest part; !part.last();) {
        if (!reader->Read(&part)) {
          return Fail(Code::kInvalid,
                      "the stream ended before a message set `last`; nothing was added");
        }
        MUSTER_TRY(upload.Add(part));
      }
      MUSTER_ASSIGN(*response, upload.Finish());
      return {};
    };
    v1::SubmitRequest part;
    Exchange exchange = Exchange::Of(part, *response);
    exchange.read = [&](std::string& bytes) {
      return !part.last() && reader->Read(&part) && part.SerializeToString(&bytes);
    };
    return reception_.Serve(*context, {.request = *v1::SubmitRequest::descriptor(),
                                       .is_stream = true,
                                       .serve = serve,
                                       .exchange = exchange});
  }

  Status ReadLogs(ServerContext* context, const v1::ReadLogsRequest* request,
                  grpc::ServerWriter<v1::LogChunk>* writer) override {
    return reception_.Streamed(context, request, writer);
  }

 private:
  const Reception& reception_;
};

class PoolService final : public v1::Pool::Service {
 public:
  explicit PoolService(const Reception& reception) : reception_(reception) {}

  Status ListPartitions(ServerContext* context, const v1::ListPartitionsRequest* request,
                        v1::ListPartitionsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListWorkers(ServerContext* context, const v1::ListWorkersRequest* request,
                     v1::ListWorkersResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetOverview(ServerContext* context, const v1::GetOverviewRequest* request,
                     v1::Overview* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ChangeLabelRule(ServerContext* context, const v1::ChangeLabelRuleRequest* request,
                         v1::ListWorkersResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ChangeWorker(ServerContext* context, const v1::ChangeWorkerRequest* request,
                      v1::Worker* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class WorkService final : public v1::Work::WithAsyncMethod_Sync<v1::Work::Service> {
 public:
  explicit WorkService(const Reception& reception) : reception_(reception) {}

  Status AppendOutput(ServerContext* context, const v1::AppendOutputRequest* request,
                      v1::AppendOutputResponse* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class QueuesService final : public v1::Queues::Service {
 public:
  explicit QueuesService(const Reception& reception) : reception_(reception) {}

  Status ApplyQueues(ServerContext* context, const v1::ApplyQueuesRequest* request,
                     v1::ApplyQueuesResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListQueues(ServerContext* context, const v1::ListQueuesRequest* request,
                    v1::ListQueuesResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status MoveJob(ServerContext* context, const v1::MoveJobRequest* request,
                 v1::MoveJobResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetUsage(ServerContext* context, const v1::GetUsageRequest* request,
                  v1::GetUsageResponse* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class RolloutsService final : public v1::Rollouts::Service {
 public:
  explicit RolloutsService(const Reception& reception) : reception_(reception) {}

  Status ChangeRollout(ServerContext* context, const v1::ChangeRolloutRequest* request,
                       v1::ChangeRolloutResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListDeployments(ServerContext* context, const v1::ListDeploymentsRequest* request,
                         v1::ListDeploymentsResponse* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class FleetsService final : public v1::Fleets::Service {
 public:
  explicit FleetsService(const Reception& reception) : reception_(reception) {}

  Status ApplyFleet(ServerContext* context, const v1::ApplyFleetRequest* request,
                    v1::ApplyFleetResponse* response) override {
    const Result<Call> call = reception_.Admit(*context, request->GetDescriptor()->name());
    return reception_.Unary(context, request, response, call ? PartitionFor(*call, *request) : "");
  }
  Status ScaleFleet(ServerContext* context, const v1::ScaleFleetRequest* request,
                    v1::Fleet* response) override {
    return reception_.Unary(context, request, response);
  }
  Status DeleteFleet(ServerContext* context, const v1::DeleteFleetRequest* request,
                     v1::Fleet* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListFleets(ServerContext* context, const v1::ListFleetsRequest* request,
                    v1::ListFleetsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetTemplate(ServerContext* context, const v1::GetTemplateRequest* request,
                     v1::GetTemplateResponse* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class TokensService final : public v1::Tokens::Service {
 public:
  explicit TokensService(const Reception& reception) : reception_(reception) {}

  Status CreateToken(ServerContext* context, const v1::CreateTokenRequest* request,
                     v1::CreateTokenResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListTokens(ServerContext* context, const v1::ListTokensRequest* request,
                    v1::ListTokensResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetCaller(ServerContext* context, const v1::GetCallerRequest* request,
                   v1::Caller* response) override {
    return reception_.Unary(context, request, response);
  }
  Status CreateTicket(ServerContext* context, const v1::CreateTicketRequest* request,
                      v1::Ticket* response) override {
    return reception_.Unary(context, request, response);
  }
  Status SignIn(ServerContext* context, const v1::SignInRequest* request,
                v1::Pass* response) override {
    return reception_.Unary(context, request, response);
  }
  Status RevokeToken(ServerContext* context, const v1::RevokeTokenRequest* request,
                     v1::Token* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

// Watch is carried by Duplex; execution_service.h says how.
class ActivityService final : public v1::Activity::Service {
 public:
  static constexpr int kWatch = 2;  // In the order of activity.proto.

  explicit ActivityService(const Reception& reception) : reception_(reception) {
    MarkMethodStreamed(kWatch, nullptr);
    MarkMethodAsync(kWatch);
  }

  using grpc::Service::RequestAsyncBidiStreaming;

  Status ListEvents(ServerContext* context, const v1::ListEventsRequest* request,
                    v1::ListEventsResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status GetHistory(ServerContext* context, const v1::GetHistoryRequest* request,
                    v1::History* response) override {
    return reception_.Unary(context, request, response);
  }

 private:
  const Reception& reception_;
};

class FilesService final : public v1::Files::Service {
 public:
  explicit FilesService(const Reception& reception) : reception_(reception) {}

  Status Upload(ServerContext* context, const v1::UploadRequest* request,
                v1::UploadResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ListFiles(ServerContext* context, const v1::ListFilesRequest* request,
                   v1::ListFilesResponse* response) override {
    return reception_.Unary(context, request, response);
  }
  Status ReadFile(ServerContext* context, const v1::ReadFileRequest* request,
                  grpc::ServerWriter<v1::FileChunk>* writer) override {
    return reception_.Streamed(context, request, writer);
  }

 private:
  const Reception& reception_;
};

}  // namespace muster::server::services
