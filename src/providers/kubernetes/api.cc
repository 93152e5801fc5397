#include "providers/kubernetes/api.h"

#include <utility>

#include "http/url.h"
#include "providers/kubernetes/json.h"
#include "providers/kubernetes/names.h"

namespace muster::providers::kubernetes {
namespace {

using namespace std::chrono_literals;
using http::Escape;

constexpr const char* kJson = "application/json";
constexpr int kPageSize = 500;
// Also bounds how long a connection that died in silence goes unnoticed.
constexpr auto kWatchFor = 120s;
// Muster deletes only the Pods of workers that hold no task.
constexpr int kDeleteGraceSeconds = 30;

Code CodeOf(int status, std::string_view reason) {
  switch (status) {
    case 401: return Code::kUnauthenticated;
    case 403: return Code::kPermissionDenied;
    case 404:
    case 410: return Code::kNotFound;
    case 408: return Code::kUnavailable;
    case 409: return reason == "AlreadyExists" ? Code::kAlreadyExists : Code::kConflict;
    case 429: return Code::kExhausted;
    default: return status / 100 == 4 ? Code::kInvalid : Code::kUnavailable;
  }
}

// `body` is a Status, unless something between here and the API server has answered.
Error ErrorOf(int status, const Json& body, std::chrono::seconds retry_after) {
  Error error{.code = CodeOf(status, TextAt(body, "reason")),
              .message = TextAt(body, "message"),
              .retry_after = std::max(retry_after, std::chrono::seconds(NumberAt(
                                                       body, "details", "retryAfterSeconds")))};
  if (error.message.empty()) error.message = fmt::format("HTTP status {}", status);
  // As after etcd is restored from a backup.
  for (const Json& cause : At(body, "details", "causes")) {
    if (TextAt(cause, "reason") == "ResourceVersionTooLarge") error.code = Code::kNotFound;
  }
  return error;
}

Result<Json> ParseObject(std::string_view text) {
  Json json = Parse(text);
  if (json.is_object()) return json;
  return Fail(Code::kUnavailable, "the answer is not JSON: is the address that of an API server?");
}

Result<PodEvent> ParseEvent(std::string_view line) {
  MUSTER_ASSIGN(const Json event, ParseObject(line));
  const std::string type = TextAt(event, "type");
  const Json& object = At(event, "object");
  if (type == "ERROR") return std::unexpected(ErrorOf(NumberAt(object, "code"), object, 0s));
  using enum PodEvent::Kind;
  return PodEvent{.kind = type == "BOOKMARK"  ? kBookmark
                          : type == "DELETED" ? kDeleted
                                              : kChanged,
                  .pod = StateOf(object),
                  .version = TextAt(object, "metadata", "resourceVersion")};
}

std::string PodsOf(const std::string& owner) {
  return "pods?labelSelector=" + Escape(fmt::format("{}={}", kOwnerLabel, owner));
}

Result<http::Response> SendWithTls(http::Client& client, const Peer& peer,
                                   const http::Request& request) {
  if (http::ParseUrl(peer.url).value_or(http::Url()).has_tls) return client.Send(peer, request);
  return Fail(Code::kInternal,
              "the API server's address is \"{}\", and must be https://HOST[:PORT]", peer.url);
}

Result<> WithoutBody(Result<std::string> answer) {
  MUSTER_TRY(std::move(answer));
  return {};
}

}  // namespace

Api::Api(Login& login, std::string namespace_name, const std::stop_token& stop)
    : login_(login),
      namespace_name_(std::move(namespace_name)),
      stop_(stop),
      client_(http::MakeClient(stop)) {}

Result<PodList> Api::ListPods(const std::string& owner) {
  PodList list;
  std::string next;
  do {
    std::string target = fmt::format("{}&limit={}", PodsOf(owner), kPageSize);
    if (!next.empty()) target += "&continue=" + Escape(next);
    MUSTER_ASSIGN(const std::string body, Call({.target = target}));
    MUSTER_ASSIGN(const Json page, ParseObject(body));
    for (const Json& pod : At(page, "items")) list.pods.push_back(StateOf(pod));
    list.version = TextAt(page, "metadata", "resourceVersion");
    next = TextAt(page, "metadata", "continue");
  } while (!next.empty());
  return list;
}

Result<> Api::WatchPods(const std::string& owner, const std::string& version,
                        const std::function<void(PodEvent)>& on_event) {
  Result<> outcome;
  const auto on_line = [&](std::string_view line) {
    Result<PodEvent> event = ParseEvent(line);
    if (event) {
      on_event(*std::move(event));
    } else {
      outcome = std::unexpected(std::move(event).error());
    }
    return outcome.has_value();
  };
  const std::string target =
      fmt::format("{}&watch=true&allowWatchBookmarks=true&resourceVersion={}&timeoutSeconds={}",
                  PodsOf(owner), Escape(version), kWatchFor.count());
  MUSTER_TRY(Call({.target = target, .patience = kWatchFor + 15s, .on_line = on_line}));
  return outcome;
}

Result<PodState> Api::ReadPod(const std::string& name) {
  MUSTER_ASSIGN(const std::string body, Call({.target = "pods/" + Escape(name)}));
  MUSTER_ASSIGN(const Json pod, ParseObject(body));
  return StateOf(pod);
}

Result<> Api::CreatePod(std::string_view manifest) {
  // Without Strict, a field that is mistyped in a fleet file would be dropped in silence.
  return WithoutBody(Call(
      {.method = "POST",
       .target = fmt::format("pods?fieldValidation=Strict&timeout={}s", kCreateTimeout.count()),
       .headers = {{"content-type", kJson}},
       .body = manifest}));
}

Result<> Api::MarkPod(const PodState& pod, bool safe_to_evict) {
  Json patch;
  patch["metadata"]["uid"] = pod.uid;
  patch["metadata"]["annotations"][kSafeToEvict] = safe_to_evict ? "true" : "false";
  return WithoutBody(Call({.method = "PATCH",
                           .target = "pods/" + Escape(pod.name),
                           .headers = {{"content-type", "application/merge-patch+json"}},
                           .body = Print(patch)}));
}

Result<> Api::DeletePod(const PodState& pod) {
  Json options = {{"gracePeriodSeconds", kDeleteGraceSeconds}};
  options["preconditions"]["uid"] = pod.uid;
  return WithoutBody(Call({.method = "DELETE",
                           .target = "pods/" + Escape(pod.name),
                           .headers = {{"content-type", kJson}},
                           .body = Print(options)}));
}

Result<> Api::WriteSecret(const std::string& name, std::string_view manifest) {
  return WithoutBody(
      Call({.method = "PATCH",
            .target = fmt::format("secrets/{}?fieldManager=muster&force=true", Escape(name)),
            .headers = {{"content-type", "application/apply-patch+yaml"}},
            .body = manifest}));
}

Result<> Api::DeleteSecret(const std::string& name) {
  return WithoutBody(Call({.method = "DELETE", .target = "secrets/" + Escape(name)}));
}

Result<std::string> Api::Call(http::Request request) {
  // The codes of the errors in files must not pass for the API server's.
  const Result<Credentials> credentials = login_.Current(stop_);
  if (!credentials) return Fail(Code::kUnauthenticated, credentials.error().message);
  request.target =
      fmt::format("/api/v1/namespaces/{}/{}",
                  Escape(namespace_name_.empty() ? credentials->namespace_name : namespace_name_),
                  request.target);
  request.headers["accept"] = kJson;
  if (!credentials->token.empty())
    request.headers["authorization"] = "Bearer " + credentials->token;
  Result<http::Response> response = SendWithTls(*client_, credentials->peer, request);
  // They may have been put right, or renewed, since they were read.
  if (!response || response->status == 401) login_.Forget();
  if (!response) return std::unexpected(std::move(response).error());
  if (response->status / 100 == 2) return std::move(response->body);
  return std::unexpected(ErrorOf(response->status, Parse(response->body), response->RetryAfter()));
}

}  // namespace muster::providers::kubernetes
