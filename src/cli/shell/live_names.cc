#include "cli/shell/live_names.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <absl/strings/ascii.h>

#include "base/result.h"
#include "cli/alarm.h"
#include "cli/formats/worker_view.h"
#include "client/outcome.h"
#include "client/text.h"
#include "muster/client.h"

namespace muster::cli {
namespace {

using Offers = std::vector<Offer>;

constexpr Duration kPatience = std::chrono::milliseconds(500);
constexpr std::uint32_t kNewestJobs = 200;

template <typename Items>
Offers NamesOf(const Items& items) {
  Offers offers;
  for (const auto& item : items) offers.push_back({.word = item.name()});
  return offers;
}

// The caller's own, by name where that means the job. After a digit, anyone's by id too.
Result<Offers> Jobs(Client& client, const Blank& blank) {
  MUSTER_ASSIGN(const v1::Caller caller, client.GetCaller({}));
  const bool wants_ids = !blank.typed.empty() && absl::ascii_isdigit(blank.typed.front());
  v1::ListJobsRequest request;
  request.set_newest_first(true);
  request.set_limit(kNewestJobs);
  if (!wants_ids) request.set_user(caller.user());
  MUSTER_ASSIGN(const v1::ListJobsResponse page, client.ListJobs(request));
  Offers offers;
  std::set<std::string> taken;
  for (const v1::Job& job : page.jobs()) {
    const std::string id = std::to_string(job.id());
    const std::string& name = job.name();
    const std::string state = NameOf(job.state());
    const bool goes_by_name = job.user() == caller.user() && !name.empty() &&
                              !name.starts_with('-') && Printable(name) == name &&
                              taken.insert(name).second;
    if (goes_by_name) offers.push_back({name, fmt::format("job {}, {}", id, state)});
    if (wants_ids || !goes_by_name) {
      offers.push_back({id, name.empty() ? state : fmt::format("{}, {}", name, state)});
    }
  }
  return offers;
}

Result<Offers> Workers(Client& client, const Blank& /*blank*/) {
  MUSTER_ASSIGN(const v1::ListWorkersResponse all, client.ListWorkers({}));
  Offers offers;
  for (const v1::Worker& worker : all.workers()) offers.push_back({worker.name(), StateOf(worker)});
  return offers;
}

Result<Offers> Queues(Client& client, const Blank& blank) {
  constexpr std::string_view kRoot = "root.";
  MUSTER_ASSIGN(const v1::ListQueuesResponse tree, client.ListQueues({}));
  Offers offers;
  for (const v1::Queue& queue : tree.queues()) {
    const std::string& path = queue.path();
    const bool root_is_left_out = path.starts_with(kRoot) && !path.starts_with(blank.typed);
    offers.push_back({.word = path.substr(root_is_left_out ? kRoot.size() : 0)});
  }
  return offers;
}

Result<Offers> Fleets(Client& client, const Blank& /*blank*/) {
  MUSTER_ASSIGN(const v1::ListFleetsResponse all, client.ListFleets({}));
  return NamesOf(all.fleets());
}

Result<Offers> Partitions(Client& client, const Blank& /*blank*/) {
  MUSTER_ASSIGN(const v1::ListPartitionsResponse all, client.ListPartitions({}));
  return NamesOf(all.partitions());
}

Result<Offers> Deployments(Client& client, const Blank& /*blank*/) {
  MUSTER_ASSIGN(const v1::ListDeploymentsResponse all, client.ListDeployments({}));
  return NamesOf(all.deployments());
}

Result<Offers> Versions(Client& client, const Blank& blank) {
  v1::ListDeploymentsRequest request;
  request.set_name(std::string(blank.first_argument));
  MUSTER_ASSIGN(const v1::ListDeploymentsResponse found, client.ListDeployments(request));
  return found.deployments().empty() ? Offers() : NamesOf(found.deployments(0).versions());
}

Result<Offers> Targets(Client& client, const Blank& blank) {
  const std::size_t colon = blank.typed.find(':');
  if (colon == std::string_view::npos) return Deployments(client, blank);
  MUSTER_ASSIGN(Offers offers, Versions(client, {.first_argument = blank.typed.substr(0, colon)}));
  for (Offer& offer : offers) offer.word.insert(0, blank.typed.substr(0, colon + 1));
  return offers;
}

struct Source {
  std::string_view label;
  Result<Offers> (*ask)(Client&, const Blank&);
};

constexpr auto kSources = std::to_array<Source>({{"JOB", Jobs},
                                                 {"WORKER", Workers},
                                                 {"QUEUE", Queues},
                                                 {"FLEET", Fleets},
                                                 {"PARTITION", Partitions},
                                                 {"DEPLOYMENT", Deployments},
                                                 {"VERSION", Versions},
                                                 {"NAME[:VERSION]", Targets}});

}  // namespace

Offers LiveNames(const Endpoint& endpoint, const Blank& blank) {
  const auto source = std::ranges::find(kSources, blank.label, &Source::label);
  // The server's strings are UTF-8, and protobuf would complain aloud of anything else.
  if (source == kSources.end() || !IsUtf8(blank.typed) || !IsUtf8(blank.first_argument)) return {};
  std::stop_source too_slow;
  const std::jthread alarm = SetAlarm(kPatience, [&](const auto&) { too_slow.request_stop(); });
  Client client(
      {.endpoint = endpoint, .patience = {}, .first_patience = {}, .stop = too_slow.get_token()});
  return source->ask(client, blank).value_or(Offers());
}

}  // namespace muster::cli
