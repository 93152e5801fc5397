#include "server/api/admission.h"

#include <algorithm>
#include <array>

#include <absl/strings/ascii.h>

#include "base/limits.h"
#include "client/text.h"
#include "server/access/keyring.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

constexpr std::string_view kScheme = "Bearer ";

struct Rule {
  std::string_view request;
  Role role = Role::kAdmin;     // Beside administrators, who may make every call that is listed.
  bool is_server_wide = false;  // So the partition that it names need not exist.
};

// A call that is not here is refused to everyone.
constexpr auto kRules = std::to_array<Rule>({
    {"SubmitRequest", Role::kUser},
    {"SessionRequest", Role::kUser},
    {"GetJobRequest", Role::kUser},
    {"ListJobsRequest", Role::kUser},
    {"ListTasksRequest", Role::kUser},
    {"ReadLogsRequest", Role::kUser},
    {"CancelRequest", Role::kUser},
    {"RetryRequest", Role::kUser},
    {"ExplainRequest", Role::kUser},
    {"WorkerMessage", Role::kWorker},
    {"AppendOutputRequest", Role::kWorker},
    {"ListPartitionsRequest", Role::kUser, true},
    {"ListWorkersRequest", Role::kUser},
    {"ChangeWorkerRequest", Role::kAdmin},
    {"ChangeLabelRuleRequest", Role::kAdmin},
    {"GetOverviewRequest", Role::kUser},
    {"ApplyQueuesRequest", Role::kAdmin, true},
    {"ListQueuesRequest", Role::kUser},
    {"MoveJobRequest", Role::kUser},
    {"GetUsageRequest", Role::kUser},
    {"ChangeRolloutRequest", Role::kAdmin},
    {"ListDeploymentsRequest", Role::kUser},
    {"ApplyFleetRequest", Role::kAdmin},
    {"ScaleFleetRequest", Role::kAdmin},
    {"DeleteFleetRequest", Role::kAdmin},
    {"ListFleetsRequest", Role::kUser},
    {"GetTemplateRequest", Role::kWorker},
    {"CreateTokenRequest", Role::kAdmin, true},
    {"ListTokensRequest", Role::kAdmin, true},
    {"RevokeTokenRequest", Role::kAdmin, true},
});

Result<> CheckRole(const Caller& caller, Role wanted) {
  if (caller.role == Role::kAdmin || caller.role == wanted) return {};
  if (wanted == Role::kWorker) {
    return Fail(Code::kPermissionDenied,
                "a user's token cannot run a worker; ask an administrator for one from "
                "`muster token create --role worker`");
  }
  if (wanted == Role::kUser) {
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
  std::optional<Caller> caller;
  if (knock.authorization.starts_with(kScheme)) {
    caller = site.keyring.Recognize(knock.authorization.substr(kScheme.size()));
  }
  if (!caller) {
    return Fail(Code::kUnauthenticated,
                "send `authorization: Bearer TOKEN`, with the token in the server's server.json or "
                "one from `muster token create` that has not been revoked");
  }
  const auto* rule = std::ranges::find(kRules, knock.request, &Rule::request);
  if (rule == kRules.end()) return Fail(Code::kPermissionDenied, "no role may make this call");
  MUSTER_TRY(CheckRole(*caller, rule->role));

  std::string name(rule->is_server_wide || knock.partition.empty()
                       ? store::kDefaultPartition
                       : knock.partition.substr(0, kMaxNameBytes + 1));
  absl::AsciiStrToLower(&name);
  Backend* backend = site.partitions.Find(name);
  if (backend == nullptr) {
    return Fail(Code::kNotFound, "there is no partition {}; `muster partitions` lists them",
                Printable(name));
  }
  return Call{.site = site, .backend = *backend, .caller = *std::move(caller)};
}

}  // namespace muster::server
