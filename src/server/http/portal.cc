#include "server/http/portal.h"

#include <fmt/format.h>

#include "server/cluster/directory.h"
#include "server/http/embedded.h"
#include "server/http/openapi.h"
#include "server/monitor/metrics.h"
#include "server/partitions/partitions.h"

namespace muster::server {
namespace {

constexpr std::string_view kOther = "other";

HttpPlan RefuseMethod(const std::string& allowed) {
  HttpPart refusal =
      Refuse({.code = Code::kInvalid, .message = "this path takes only " + allowed}, 405);
  refusal.head.value().headers.emplace_back("Allow", allowed);
  return {.route = kOther, .answer = std::move(refusal)};
}

HttpCall CallOf(HttpRequest request, const Parameters& query) {
  HttpCall call{.partition = std::string(request.Header(kPartitionHeader))};
  call.http = std::move(request);
  for (const auto& [name, value] : query) {
    if (name == "partition") {
      call.partition = value;
    } else {
      call.parameters.emplace_back(name, value);
    }
  }
  return call;
}

}  // namespace

void Portal::Open(bool needs_certificates) {
  needs_certificates_ = needs_certificates;
  is_open_ = true;
}

// It needs no token, so it says nothing of paths or work.
HttpPart Portal::Readiness() const {
  if (!is_open_) return Whole(kTextType, "loading the store\n", 503);
  if (site_.partitions.IsFailing() ||
      (site_.directory != nullptr && !site_.directory->CheckInTouch()))
    return Whole(kTextType, "the store is failing; see the server's log\n", 503);
  return Whole(kTextType, "ok\n");
}

Result<> Portal::Screen(const HttpCall& call, std::string_view request) const {
  if (!is_open_) return Fail(Code::kUnavailable, "the server is loading its store");
  if (needs_certificates_ && !call.http.has_certificate)
    return Fail(Code::kUnauthenticated, "this server wants a client certificate, besides a token");
  MUSTER_TRY(Admit(site_, call.KnockAs(request)));
  return {};
}

HttpPlan Portal::PlanDocument(std::string_view path, const HttpCall& call, std::string_view type,
                              std::function<std::string()> write) {
  if (const Result<> admitted = Screen(call, path); !admitted)
    return {.route = path, .answer = Refuse(admitted.error())};
  return {.route = path,
          .serve = [this, type, write = std::move(write)](const std::string& /*body*/,
                                                          Reply::Wake wake) {
            return crew_.Run([type, write](Outlet& outlet) { outlet.Put(Whole(type, write())); },
                             std::move(wake));
          }};
}

HttpPlan Portal::PlanCall(const Target& target, HttpCall call) {
  std::vector<std::string_view> methods;
  for (const ApiRoute& route : ApiRoutes()) {
    const std::optional<Parameters> of_path = target.Match(route.path);
    if (!of_path) continue;
    methods.push_back(route.method);
    if (route.method != call.http.method) continue;
    if (const Result<> admitted = Screen(call, route.request.GetDescriptor()->name()); !admitted)
      return {.route = route.path, .answer = Refuse(admitted.error())};
    if (!route.HasBody() && (call.http.Header("content-length") > "0" ||
                             !call.http.Header("transfer-encoding").empty())) {
      return {
          .route = route.path,
          .answer = Refuse({.code = Code::kInvalid,
                            .message = "this call takes no body; put its fields in the query"})};
    }
    call.parameters.insert(call.parameters.end(), of_path->begin(), of_path->end());
    return {.route = route.path,
            .serve = [this, &route, call = std::move(call)](std::string body, Reply::Wake wake) {
              if (route.shape == ApiRoute::Shape::kChanges) return OpenChanges(site_, call, wake);
              return crew_.Run(
                  [this, &route, call, body = std::move(body)](Outlet& outlet) mutable {
                    ServeCall(site_, route, call, std::move(body), outlet);
                  },
                  std::move(wake));
            }};
  }
  if (!methods.empty()) return RefuseMethod(fmt::format("{}", fmt::join(methods, ", ")));
  return {.route = kOther,
          .answer = Refuse({.code = Code::kNotFound,
                            .message = "there is no such path; /openapi.json lists them"})};
}

HttpPlan Portal::Plan(HttpRequest request) {
  const Result<Target> target = Target::Parse(request.target);
  if (!target) return {.route = kOther, .answer = Refuse(target.error())};
  HttpCall call = CallOf(std::move(request), target->query);

  std::optional<HttpPlan> plan;
  for (const Page& page : Pages()) {
    if (target->Match(page.path))
      plan = {.route = page.path, .answer = Whole(page.type, std::string(page.bytes))};
  }
  if (target->Match("/healthz")) plan = {.route = "/healthz", .answer = Whole(kTextType, "ok\n")};
  if (target->Match("/readyz")) plan = {.route = "/readyz", .answer = Readiness()};
  if (target->Match("/openapi.json"))
    plan = PlanDocument("/openapi.json", call, kJsonType, OpenApi);
  if (target->Match("/metrics"))
    plan =
        PlanDocument("/metrics", call, kMetricsType, [this] { return Metrics(site_, traffic_); });
  if (!plan) return PlanCall(*target, std::move(call));
  return call.http.method == "GET" ? *std::move(plan) : RefuseMethod("GET");
}

}  // namespace muster::server
