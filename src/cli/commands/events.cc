#include <algorithm>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "cli/commands/commands.h"
#include "cli/formats/event_view.h"
#include "cli/formats/values.h"
#include "cli/listing.h"
#include "cli/queries.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

using v1::ListEventsRequest;

constexpr Duration kEventsPoll = std::chrono::milliseconds(500);
constexpr std::size_t kEventsPerPage = 1000;
constexpr std::int64_t kMaxLimit = 1'000'000;  // They are held in memory, to be turned round.

struct EventsArguments {
  ListEventsRequest filter;
  std::size_t limit = 100;
  bool follow = false;
};

// Newest first, and fewer only if there are no more.
Result<std::vector<v1::Event>> Latest(Client& client, ListEventsRequest request,
                                      std::size_t count) {
  std::vector<v1::Event> events;
  request.set_newest_first(true);
  do {
    request.set_limit(static_cast<std::uint32_t>(std::min(count - events.size(), kEventsPerPage)));
    MUSTER_ASSIGN(const v1::ListEventsResponse page, client.ListEvents(request));
    events.insert(events.end(), page.events().begin(), page.events().end());
    request.set_cursor(page.next_cursor());
  } while (events.size() < count && request.cursor() != 0);
  return events;
}

// Prints those past the request's cursor, until it fails or a signal ends the process.
Result<int> Follow(Client& client, ListEventsRequest request, Listing& listing) {
  const MonoTime began = MonoNow();
  const std::int64_t since_ms = request.since_ms();
  while (true) {
    // The period keeps its beginning, so that an outage longer than it loses nothing.
    if (since_ms > 0) request.set_since_ms(since_ms + ToMillis(MonoNow() - began));
    MUSTER_ASSIGN(const v1::ListEventsResponse page, client.ListEvents(request));
    MUSTER_TRY(listing.PrintPage(page.events(), EventJson, EventRow));
    if (page.next_cursor() != 0) {
      request.set_cursor(page.next_cursor());
      continue;
    }
    if (!page.events().empty()) request.set_cursor(page.events().rbegin()->id());
    std::this_thread::sleep_for(kEventsPoll);
  }
}

Result<int> Events(const Context& context, const EventsArguments& arguments) {
  const Spectator spectator;
  Client client = arguments.follow ? ConnectToWatch(context) : Connect(context);
  ListEventsRequest request = arguments.filter;
  if (request.subject() == v1::SUBJECT_JOB) {
    // By id, since a newer job may take the name.
    MUSTER_ASSIGN(const v1::Job job, GetJob(client, request.name()));
    request.set_name(std::to_string(job.id()));
  }
  MUSTER_ASSIGN(std::vector<v1::Event> events, Latest(client, request, arguments.limit + 1));
  if (events.size() > arguments.limit) {
    events.resize(arguments.limit);
    Remark("there are earlier events than the latest {}; --limit shows more", arguments.limit);
  }
  std::ranges::reverse(events);
  Listing listing(context, EventHeadings(), Table::kWholeCells);
  MUSTER_TRY(listing.PrintPage(events, EventJson, EventRow));
  if (!arguments.follow) return listing.Finish("no events");
  if (!events.empty()) request.set_cursor(events.back().id());
  return Follow(client, request, listing);
}

Setter About(v1::Subject subject, ListEventsRequest& filter) {
  return [subject, &filter](std::string_view text) -> Result<> {
    if (!filter.name().empty() && filter.subject() != subject) {
      return Fail(Code::kInvalid, "give only one of JOB, --worker, --queue, --fleet, --deployment");
    }
    filter.set_subject(subject);
    MUSTER_ASSIGN(*filter.mutable_name(), ParseName(text));
    return {};
  };
}

}  // namespace

Command EventsCommand() {
  Command command{.name = "events",
                  .summary = "Say what happened to a job, worker, queue or fleet, and who did it",
                  .examples = R"(muster events sweep
muster events --worker w17 --since 2h
muster events --user ana --limit 20
muster events -f --json | jq -r .sentence)"};
  EventsArguments& arguments = command.Runs(Events);
  ListEventsRequest& filter = arguments.filter;
  command.OptionalArgument("JOB", kJobHelp, About(v1::SUBJECT_JOB, filter));
  command.Option("--worker", "WORKER", "Only this worker's", About(v1::SUBJECT_WORKER, filter));
  command.Option("-q,--queue", "QUEUE", "Only this queue's", About(v1::SUBJECT_QUEUE, filter));
  command.Option("--fleet", "FLEET", "Only this fleet's", About(v1::SUBJECT_FLEET, filter));
  command.Option("--deployment", "DEPLOYMENT", "Only this deployment's",
                 About(v1::SUBJECT_DEPLOYMENT, filter));
  command.Option("--user", "U", "Only what this user did", Into(*filter.mutable_user(), ParseName));
  command.Option("--since", "D", "Only this far back",
                 Into(filter, &ListEventsRequest::set_since_ms, ParsePositiveMillis));
  command.Option("--limit", "N", "Only the latest so many (100)",
                 Into(arguments.limit, ParseBetween<std::size_t, 1, kMaxLimit>));
  command.Switch("-f,--follow", "Then go on, until Ctrl-C", arguments.follow);
  return command;
}

}  // namespace muster::cli
