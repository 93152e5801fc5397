#include "server/http/routes.h"

#include <vector>

#include "server/api/handlers.h"

namespace muster::server {
namespace {

using google::protobuf::Message;
using Shape = ApiRoute::Shape;

template <typename Request>
ApiRoute Unary(std::string_view method, std::string_view path, std::string_view summary) {
  using Response = typename decltype(Handle(std::declval<Call>(), Request()))::value_type;
  return {.method = method,
          .path = path,
          .summary = summary,
          .request = Request::default_instance(),
          .response = Response::default_instance(),
          .serve = [](const Call& call, const Message& request,
                      const ApiRoute::Send& send) -> Result<> {
            MUSTER_ASSIGN(const Response response,
                          Handle(call, dynamic_cast<const Request&>(request)));
            send(response);
            return {};
          }};
}

template <typename Request, typename Chunk>
ApiRoute Chunked(std::string_view path, std::string_view summary, Shape shape) {
  return {.method = "GET",
          .path = path,
          .summary = summary,
          .shape = shape,
          .request = Request::default_instance(),
          .response = Chunk::default_instance(),
          .serve = [](const Call& call, const Message& request, const ApiRoute::Send& send) {
            return Handle(call, dynamic_cast<const Request&>(request), send);
          }};
}

}  // namespace

std::span<const ApiRoute> ApiRoutes() {
  static const std::vector<ApiRoute> kRoutes = {
      Unary<v1::SubmitRequest>("POST", "/v1/jobs", "Submit a job"),
      Unary<v1::ListJobsRequest>("GET", "/v1/jobs", "List jobs"),
      Unary<v1::GetJobRequest>("GET", "/v1/jobs/{job}", "Read a job, or wait for it"),
      Unary<v1::SummarizeJobRequest>("GET", "/v1/jobs/{job}/summary",
                                     "Read a job's timeline, and its failures by cause"),
      Unary<v1::ListTasksRequest>("GET", "/v1/jobs/{job}/tasks", "List a job's tasks"),
      Chunked<v1::ReadLogsRequest, v1::LogChunk>("/v1/jobs/{job}/logs",
                                                 "Read or follow a job's output", Shape::kLog),
      Unary<v1::ExplainRequest>("GET", "/v1/jobs/{job}/why", "Say why a job or a task waits"),
      Unary<v1::CancelRequest>("POST", "/v1/jobs/{job}/cancel", "Cancel a job or a task"),
      Unary<v1::RetryRequest>("POST", "/v1/jobs/{job}/retry",
                              "Run failed or cancelled tasks again"),
      Unary<v1::MoveJobRequest>("POST", "/v1/jobs/{job}/move", "Move a job to another queue"),
      Unary<v1::UploadRequest>("POST", "/v1/uploads", "Store files for a command"),
      Unary<v1::ListFilesRequest>("GET", "/v1/jobs/{job}/files", "List the files that a task left"),
      Chunked<v1::ReadFileRequest, v1::FileChunk>("/v1/jobs/{job}/file",
                                                  "Read a file that a task left", Shape::kFile),
      Unary<v1::ListEventsRequest>("GET", "/v1/events", "List what happened, and who did it"),
      Unary<v1::GetHistoryRequest>("GET", "/v1/history",
                                   "Read throughput, backlog and waits over time"),
      {.method = "GET",
       .path = "/v1/changes",
       .summary = "Follow changes",
       .shape = Shape::kChanges,
       .request = v1::WatchRequest::default_instance(),
       .response = v1::Changes::default_instance()},
      Unary<v1::ListWorkersRequest>("GET", "/v1/workers", "List workers"),
      Unary<v1::ChangeWorkerRequest>("POST", "/v1/workers/{name}",
                                     "Drain, disable or enable a worker"),
      Unary<v1::ChangeLabelRuleRequest>("POST", "/v1/label-rules",
                                        "Disable or enable workers by label"),
      Unary<v1::GetOverviewRequest>("GET", "/v1/overview", "Count workers, and unmet demand"),
      Unary<v1::ListPartitionsRequest>("GET", "/v1/partitions", "List partitions"),
      Unary<v1::ListQueuesRequest>("GET", "/v1/queues", "Read the queue tree"),
      Unary<v1::ApplyQueuesRequest>("PUT", "/v1/queues", "Apply or check a queue file"),
      Unary<v1::GetUsageRequest>("GET", "/v1/usage", "Sum what queues and users have used"),
      Unary<v1::ListDeploymentsRequest>("GET", "/v1/deployments", "List deployments, or read one"),
      Unary<v1::ChangeRolloutRequest>("POST", "/v1/deployments/{deployment}",
                                      "Change a ramp or a rollout"),
      Unary<v1::ListFleetsRequest>("GET", "/v1/fleets", "List fleets"),
      Unary<v1::ApplyFleetRequest>("POST", "/v1/fleets", "Apply a fleet file"),
      Unary<v1::ScaleFleetRequest>("POST", "/v1/fleets/{name}/scale", "Give a fleet a size"),
      Unary<v1::DeleteFleetRequest>("DELETE", "/v1/fleets/{name}", "Delete a fleet"),
      Unary<v1::ListTokensRequest>("GET", "/v1/tokens", "List tokens"),
      Unary<v1::CreateTokenRequest>("POST", "/v1/tokens", "Create a token"),
      Unary<v1::RevokeTokenRequest>("DELETE", "/v1/tokens/{token}", "Revoke a token"),
      Unary<v1::GetCallerRequest>("GET", "/v1/caller", "Say whom the token stands for"),
      Unary<v1::CreateTicketRequest>("POST", "/v1/tickets",
                                     "Make a ticket, for a link to the dashboard"),
      Unary<v1::SignInRequest>("POST", "/v1/passes",
                               "Trade a ticket or a token for a browser's pass"),
  };
  return kRoutes;
}

}  // namespace muster::server
