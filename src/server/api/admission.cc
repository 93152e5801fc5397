#include "server/api/admission.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>

#include "base/limits.h"
#include "client/text.h"
#include "server/access/keyring.h"
#include "server/cluster/directory.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

constexpr std::string_view kScheme = "Bearer ";

// Beside administrators, who may make every call that is listed.
enum class For : std::uint8_t { kAdmins, kUsers, kWorkers, kAll, kCacheWriters };

enum class At : std::uint8_t {
  kOwner,
  kAnyServer,
  kNoPartition,  // Any server, and the partition that it names need not exist.
};

struct Rule {
  std::string_view request;
  For whom = For::kAdmins;
  At where = At::kOwner;
};

// A call that is not here is refused to everyone.
constexpr auto kRules = std::to_array<Rule>({
    {"SubmitRequest", For::kUsers},
    {"SessionRequest", For::kUsers},
    {"GetJobRequest", For::kUsers},
    {"ListJobsRequest", For::kUsers},
    {"ListTasksRequest", For::kUsers},
    {"ReadLogsRequest", For::kUsers},
    {"CancelRequest", For::kUsers},
    {"RetryRequest", For::kUsers},
    {"ExplainRequest", For::kUsers},
    {"WorkerMessage", For::kWorkers},
    {"AppendOutputRequest", For::kWorkers},
    {"ListPartitionsRequest", For::kUsers, At::kNoPartition},
    {"ListWorkersRequest", For::kUsers},
    {"ChangeWorkerRequest", For::kAdmins},
    {"ChangeLabelRuleRequest", For::kAdmins},
    {"GetOverviewRequest", For::kUsers},
    {"ApplyQueuesRequest", For::kAdmins, At::kNoPartition},
    {"ListQueuesRequest", For::kUsers},
    {"MoveJobRequest", For::kUsers},
    {"GetUsageRequest", For::kUsers},
    {"ChangeRolloutRequest", For::kAdmins},
    {"ListDeploymentsRequest", For::kUsers},
    {"ApplyFleetRequest", For::kAdmins},
    {"ScaleFleetRequest", For::kAdmins},
    {"DeleteFleetRequest", For::kAdmins},
    {"ListFleetsRequest", For::kUsers},
    {"GetTemplateRequest", For::kWorkers},
    {"CreateTokenRequest", For::kAdmins, At::kNoPartition},
    {"ListTokensRequest", For::kAdmins, At::kNoPartition},
    {"RevokeTokenRequest", For::kAdmins, At::kNoPartition},
    // The Remote Execution API.
    {"GetCapabilitiesRequest", For::kAll, At::kAnyServer},
    {"FindMissingBlobsRequest", For::kAll, At::kAnyServer},
    {"BatchUpdateBlobsRequest", For::kAll, At::kAnyServer},
    {"BatchReadBlobsRequest", For::kAll, At::kAnyServer},
    {"GetTreeRequest", For::kAll, At::kAnyServer},
    {"ReadRequest", For::kAll, At::kAnyServer},
    {"WriteRequest", For::kAll, At::kAnyServer},
    {"QueryWriteStatusRequest", For::kAll, At::kAnyServer},
    {"GetActionResultRequest", For::kUsers, At::kAnyServer},
    {"UpdateActionResultRequest", For::kCacheWriters, At::kAnyServer},
    {"ExecuteRequest", For::kUsers},
    {"WaitExecutionRequest", For::kUsers},
});

Result<> CheckRole(const Caller& caller, For whom) {
  if (caller.role == Role::kAdmin || whom == For::kAll) return {};
  if (whom == For::kCacheWriters) {
    if (caller.writes_cache) return {};
    return Fail(Code::kPermissionDenied,
                "this token may not store results that it made itself; ask an administrator for "
                "one from `muster token create --write-cache`");
  }
  if (whom == For::kWorkers) {
    if (caller.role == Role::kWorker) return {};
    return Fail(Code::kPermissionDenied,
                "a user's token cannot run a worker; ask an administrator for one from "
                "`muster token create --role worker`");
  }
  if (whom == For::kUsers) {
    if (caller.role == Role::kUser) return {};
    return Fail(Code::kPermissionDenied,
                "a worker's token can only work; ask an administrator for one from "
                "`muster token create --user NAME`");
  }
  return Fail(
      Code::kPermissionDenied,
      "only an administrator may do this; ask one, or use the token in the server's server.json");
}

}  // namespace

Result<Call> Admit(Site& site, const Knock& knock) {
  if (site.directory != nullptr) {
    MUSTER_TRY(site.directory->CheckInTouch());
  }
  std::optional<Caller> caller;
  if (knock.authorization.starts_with(kScheme)) {
    caller = site.keyring.Recognize(knock.authorization.substr(kScheme.size()));
  }
  if (!caller) {
    return Fail(Code::kUnauthenticated,
                "send `authorization: Bearer TOKEN`, with the token in the server's server.json or "
                "one from `muster token create` that has not been revoked. Bazel's flag is "
                "--remote_header=\"authorization=Bearer TOKEN\"");
  }
  const auto* rule = std::ranges::find(kRules, knock.request, &Rule::request);
  if (rule == kRules.end()) return Fail(Code::kPermissionDenied, "no role may make this call");
  MUSTER_TRY(CheckRole(*caller, rule->whom));

  // Another server sends it on to learn what it would do to one partition.
  const At where = knock.was_forwarded ? At::kOwner : rule->where;
  std::string name(where == At::kNoPartition || knock.partition.empty()
                       ? store::kDefaultPartition
                       : knock.partition.substr(0, kMaxNameBytes + 1));
  absl::AsciiStrToLower(&name);
  Backend* backend = site.partitions.Find(name);
  if (backend == nullptr && knock.was_forwarded)
    return Fail(Code::kUnavailable, "it has yet to hear of partition {}", Printable(name));
  if (backend == nullptr) {
    return Fail(Code::kNotFound, "there is no partition {}; `muster partitions` lists them",
                Printable(name));
  }
  const bool is_routed = site.directory != nullptr && where == At::kOwner;
  return Call{.site = site,
              .backend = *backend,
              .caller = *std::move(caller),
              .authorization = knock.authorization,
              .route = is_routed ? site.directory->RouteTo(name, knock.was_forwarded) : Route(),
              .was_forwarded = knock.was_forwarded};
}

}  // namespace muster::server
