#include "server/http/calls.h"

#include <absl/strings/str_split.h>

#include "server/api/handlers.h"
#include "server/http/json.h"

namespace muster::server {
namespace {

using google::protobuf::Message;
using Shape = ApiRoute::Shape;
using Next = HttpPart::Next;

// "TASK.ATTEMPT.STDOUT.STDERR"
std::string EventIdOf(const v1::LogPosition& place) {
  return fmt::format("{}.{}.{}.{}", place.task(), place.attempt(), place.stdout_offset(),
                     place.stderr_offset());
}

Result<> Resume(std::string_view event_id, Message& request) {
  const std::vector<std::string> numbers = absl::StrSplit(std::string(event_id), '.');
  const google::protobuf::Descriptor& place = *v1::LogPosition::descriptor();
  if (std::ssize(numbers) != place.field_count())
    return Fail(Code::kInvalid, "Last-Event-ID is not the id of an event of a log");
  for (int i = 0; i < place.field_count(); ++i) {
    MUSTER_TRY(MergeParameter("resume." + place.field(i)->name(), numbers[i], request));
  }
  return {};
}

Result<> ReadRequest(const ApiRoute& route, const HttpCall& call, std::string body,
                     Message& request) {
  if (route.FileField() != nullptr && call.http.Header("content-type").contains("yaml")) {
    request.GetReflection()->SetString(&request, route.FileField(), std::move(body));
  } else if (!body.empty()) {
    Result<> read = MergeJson(body, request);
    if (!read && route.FileField() != nullptr)
      read.error().message += "; to send the file itself, add Content-Type: application/yaml";
    MUSTER_TRY(read);
  }
  for (const auto& [name, value] : call.parameters) {
    MUSTER_TRY(MergeParameter(name, value, request));
  }
  // curl sends nothing for a file that it cannot find, and an empty queue file removes every queue.
  if (route.FileField() != nullptr &&
      !request.GetReflection()->HasField(request, route.FileField()))
    return Fail(Code::kInvalid,
                "there is no file; send it as application/yaml, or as `text` in JSON");
  const std::string_view event_id = call.http.Header("last-event-id");
  return route.shape == Shape::kLog && !event_id.empty() ? Resume(event_id, request) : Result<>();
}

Result<> Ask(Site& site, Knock knock, const ApiRoute& route, const Message& request,
             const ApiRoute::Send& send) {
  knock.request = request.GetDescriptor()->name();
  std::string partition;
  if (const auto* fleet = dynamic_cast<const v1::ApplyFleetRequest*>(&request)) {
    MUSTER_ASSIGN(const Call call, Admit(site, knock));
    knock.partition = partition = PartitionFor(call, *fleet);
  }
  const std::unique_ptr<Message> response(route.response.New());
  Exchange exchange = Exchange::Of(request, *response);
  exchange.write = [&](const std::string& bytes) {
    return response->ParseFromString(bytes) && send(*response);
  };
  return Dispatch(site, knock,
                  {.request = *request.GetDescriptor(),
                   .serve = [&](const Call& call) { return route.serve(call, request, send); },
                   .exchange = exchange});
}

// A log that is followed may be silent for hours, and its status cannot wait for that. So whatever
// would refuse it is met first, by calls that have the same checks.
Result<> Rehearse(Site& site, const Knock& knock, const ApiRoute& route,
                  v1::ReadLogsRequest request) {
  v1::ListTasksRequest first;
  first.set_job(request.job());
  first.set_from_task(request.task());
  first.set_limit(1);
  const auto lister =
      std::ranges::find(ApiRoutes(), first.GetDescriptor(),
                        [](const ApiRoute& each) { return each.request.GetDescriptor(); });
  MUSTER_TRY(Ask(site, knock, *lister, first, [&](const Message& listed) {
    // An attempt that it has not had may yet come.
    if (!dynamic_cast<const v1::ListTasksResponse&>(listed).tasks(0).has_outcome())
      request.set_attempt(0);
    return true;
  }));
  if (!request.has_task() && !request.interleave()) return {};
  request.set_follow(false);
  request.set_tail_bytes(1);
  return Ask(site, knock, route, request, [](const Message&) { return true; });
}

// Writes a log or a file, as events or as bare bytes. Until its head has gone it can still refuse.
class Stream {
 public:
  Stream(Outlet& outlet, std::string_view type)
      : outlet_(outlet), head_(HttpHead{.type = type}), has_events_(type == kEventStreamType) {}

  void Begin() { Put({.next = Next::kMore}); }

  bool Send(const Message& chunk, bool can_resume) {
    const auto* log = dynamic_cast<const v1::LogChunk*>(&chunk);
    if (!has_events_)
      return Put(
          {.bytes = log != nullptr ? log->data() : dynamic_cast<const v1::FileChunk&>(chunk).data(),
           .next = Next::kMore});
    return Put({.bytes = EventOf("", ToJson(chunk),
                                 log != nullptr && can_resume ? EventIdOf(log->next()) : ""),
                .next = Next::kMore});
  }

  void End(const Result<>& ending) {
    if (head_ && !ending) {
      outlet_.Put(Refuse(ending.error()));
    } else {
      Put(has_events_ ? LastEvent(ending) : HttpPart{.next = ending ? Next::kEnd : Next::kBreak});
    }
  }

 private:
  bool Put(HttpPart part) {
    part.head = std::exchange(head_, std::nullopt);
    return outlet_.Put(std::move(part));
  }

  Outlet& outlet_;
  std::optional<HttpHead> head_;
  const bool has_events_;
};

std::string_view TypeOf(const ApiRoute& route, const HttpRequest& request) {
  if (request.Header("accept").contains(kEventStreamType)) return kEventStreamType;
  return route.shape == Shape::kLog ? kTextType : "application/octet-stream";
}

}  // namespace

Knock HttpCall::KnockAs(std::string_view request) const {
  return {.request = request,
          .authorization = http.Header("authorization"),
          .partition = partition,
          .peer = [this] { return http.peer; }};
}

void ServeCall(Site& site, const ApiRoute& route, const HttpCall& call, std::string body,
               Outlet& outlet) {
  Knock knock = call.KnockAs("");
  knock.is_abandoned = [&outlet] { return outlet.IsAbandoned(); };
  const std::unique_ptr<Message> request(route.request.New());
  Result<> outcome = ReadRequest(route, call, std::move(body), *request);
  if (route.shape == Shape::kOne) {
    std::string answer;
    const auto keep = [&](const Message& response) {
      answer = ToJson(response) + '\n';
      return true;
    };
    if (outcome) outcome = Ask(site, knock, route, *request, keep);
    outlet.Put(outcome ? Whole(kJsonType, std::move(answer)) : Refuse(outcome.error()));
    return;
  }
  Stream stream(outlet, TypeOf(route, call.http));
  const auto* logs = dynamic_cast<const v1::ReadLogsRequest*>(request.get());
  if (outcome && logs != nullptr && logs->follow()) {
    outcome = Rehearse(site, knock, route, *logs);
    if (outcome) stream.Begin();
  }
  const auto send = [&](const Message& chunk) {
    return stream.Send(chunk, logs != nullptr && !logs->interleave());
  };
  stream.End(outcome ? Ask(site, knock, route, *request, send) : outcome);
}

}  // namespace muster::server
