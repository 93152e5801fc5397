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

constexpr std::string_view kScheme = "bearer ";

// Beside administrators, who may make every call that is listed.
enum class For : std::uint8_t { kAdmins, kUsers, kWorkers, kAll, kCacheWriters };

enum class At : std::uint8_t {
  kOwner,
  kAnyServer,
  kNoPartition,  // Any server, and the partition that it names need not exist.
};

// What will do besides a token.
enum class Or : std::uint8_t { kNothing, kPass, kTicket };

struct Rule {
  std::string_view request;
  For whom = For::kAdmins;
  Or voucher = Or::kNothing;
  At where = At::kOwner;
};

// A call that is not here is refused to everyone.
constexpr auto kRules = std::to_array<Rule>({
    {"SubmitRequest", For::kUsers},
    {"SessionRequest", For::kUsers},
    {"GetJobRequest", For::kUsers, Or::kPass},
    {"ListJobsRequest", For::kUsers, Or::kPass},
    {"ListTasksRequest", For::kUsers, Or::kPass},
    {"ReadLogsRequest", For::kUsers, Or::kPass},
    {"CancelRequest", For::kUsers, Or::kPass},
    {"RetryRequest", For::kUsers, Or::kPass},
    {"ExplainRequest", For::kUsers, Or::kPass},
    {"WorkerMessage", For::kWorkers},
    {"AppendOutputRequest", For::kWorkers},
    {"ListPartitionsRequest", For::kUsers, Or::kPass, At::kNoPartition},
    {"ListWorkersRequest", For::kUsers, Or::kPass},
    {"ChangeWorkerRequest", For::kAdmins, Or::kPass},
    {"ChangeLabelRuleRequest", For::kAdmins, Or::kPass},
    {"GetOverviewRequest", For::kUsers, Or::kPass},
    {"ApplyQueuesRequest", For::kAdmins, Or::kNothing, At::kNoPartition},
    {"ListQueuesRequest", For::kUsers, Or::kPass},
    {"MoveJobRequest", For::kUsers, Or::kPass},
    {"GetUsageRequest", For::kUsers, Or::kPass},
    {"ChangeRolloutRequest", For::kAdmins, Or::kPass},
    {"ListDeploymentsRequest", For::kUsers, Or::kPass},
    {"ApplyFleetRequest", For::kAdmins},
    {"ScaleFleetRequest", For::kAdmins, Or::kPass},
    {"DeleteFleetRequest", For::kAdmins},
    {"ListFleetsRequest", For::kUsers, Or::kPass},
    {"GetTemplateRequest", For::kWorkers},
    {"CreateTokenRequest", For::kAdmins, Or::kNothing, At::kNoPartition},
    {"ListTokensRequest", For::kAdmins, Or::kNothing, At::kNoPartition},
    {"RevokeTokenRequest", For::kAdmins, Or::kNothing, At::kNoPartition},
    {"GetCallerRequest", For::kAll, Or::kPass, At::kNoPartition},
    {"CreateTicketRequest", For::kUsers, Or::kNothing, At::kNoPartition},
    {"SignInRequest", For::kUsers, Or::kTicket, At::kNoPartition},
    {"SummarizeJobRequest", For::kUsers, Or::kPass},
    {"ListEventsRequest", For::kUsers, Or::kPass},
    {"GetHistoryRequest", For::kUsers, Or::kPass},
    {"WatchRequest", For::kUsers, Or::kPass},
    {"UploadRequest", For::kUsers, Or::kNothing, At::kAnyServer},
    {"ListFilesRequest", For::kUsers, Or::kPass},
    {"ReadFileRequest", For::kUsers, Or::kPass},
    // Only over HTTP.
    {"/metrics", For::kUsers, Or::kPass, At::kNoPartition},
    {"/openapi.json", For::kUsers, Or::kPass, At::kNoPartition},
    // The Remote Execution API.
    {"GetCapabilitiesRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"FindMissingBlobsRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"BatchUpdateBlobsRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"BatchReadBlobsRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"GetTreeRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"ReadRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"WriteRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"QueryWriteStatusRequest", For::kAll, Or::kNothing, At::kAnyServer},
    {"GetActionResultRequest", For::kUsers, Or::kNothing, At::kAnyServer},
    {"UpdateActionResultRequest", For::kCacheWriters, Or::kNothing, At::kAnyServer},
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

Result<> CheckVoucher(const Caller& caller, Or taken) {
  if (!caller.voucher) return {};
  MUSTER_TRY(caller.CheckNotRevoked());
  if (taken == (caller.voucher->kind == Voucher::Kind::kPass ? Or::kPass : Or::kTicket)) return {};
  return Fail(Code::kPermissionDenied, "a sign-in to the dashboard cannot do this; use a token");
}

// The scheme's case does not count.
std::optional<Caller> Identify(const Keyring& keyring, std::string_view authorization) {
  const std::string scheme(authorization.substr(0, kScheme.size()));
  if (absl::AsciiStrToLower(scheme) != kScheme) return std::nullopt;
  return keyring.Recognize(authorization.substr(kScheme.size()));
}

}  // namespace

Result<Call> Admit(Site& site, const Knock& knock) {
  if (site.directory != nullptr) {
    MUSTER_TRY(site.directory->CheckInTouch());
  }
  std::optional<Caller> caller = Identify(site.keyring, knock.authorization);
  if (!caller) {
    return Fail(Code::kUnauthenticated,
                "send `authorization: Bearer TOKEN`, with the token in the server's server.json or "
                "one from `muster token create` that has not been revoked. Bazel's flag is "
                "--remote_header=\"authorization=Bearer TOKEN\"");
  }
  const auto* rule = std::ranges::find(kRules, knock.request, &Rule::request);
  if (rule == kRules.end()) return Fail(Code::kPermissionDenied, "no role may make this call");
  MUSTER_TRY(CheckVoucher(*caller, rule->voucher));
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
  const Route route = is_routed ? site.directory->RouteTo(name, knock.was_forwarded) : Route();
  return Call{.site = site,
              .backend = *backend,
              .caller = *std::move(caller),
              .authorization = knock.authorization,
              .route = route,
              .was_forwarded = knock.was_forwarded,
              .is_abandoned = [is_abandoned = knock.is_abandoned, moved = route.moved] {
                return is_abandoned() || moved.stop_requested();
              }};
}

Envelope EnvelopeOf(const Knock& knock, const Call& call, std::string method) {
  Envelope envelope{.method = std::move(method),
                    .partition = call.backend.partition,
                    .headers = {{kForwardedFor, knock.peer()},
                                {"authorization", std::string(knock.authorization)}}};
  if (!knock.build_metadata.empty())
    envelope.headers.emplace_back(kBuildMetadata, knock.build_metadata);
  return envelope;
}

Result<> Dispatch(Site& site, const Knock& knock, Errand errand) {
  errand.exchange.is_abandoned = knock.is_abandoned;
  while (true) {
    MUSTER_ASSIGN(const Call call, Admit(site, knock));
    if (call.route.is_here) return errand.serve(call);
    const Envelope envelope = EnvelopeOf(knock, call, MethodOf(errand.request, errand.is_stream));
    if (const auto ending = Forward(*site.relays, call.route, envelope, errand.exchange))
      return *ending;
  }
}

}  // namespace muster::server
