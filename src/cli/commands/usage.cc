#include <algorithm>

#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/formats/values.h"
#include "cli/listing.h"
#include "cli/queries.h"

namespace muster::cli {
namespace {

using v1::GetUsageRequest;
using Seconds = std::chrono::duration<double>;

constexpr Duration kUsualPeriod = std::chrono::hours(24);

Json UsageJson(const v1::Usage& usage) {
  return Json::Object({{"queue", usage.queue()},
                       {"user", usage.user()},
                       {"attempts", usage.attempts()},
                       {"task_seconds", usage.task_seconds()},
                       {"cpu_seconds", usage.cpu_seconds()},
                       {"memory_gib_seconds", usage.memory_gib_seconds()},
                       {"gpu_seconds", usage.gpu_seconds()}});
}

std::string TimeCell(double seconds) {
  constexpr Seconds kLongest = Duration::max() / 2;
  if (seconds <= 0) return "";
  return FormatDuration(std::chrono::round<Duration>(std::min(Seconds(seconds), kLongest)));
}

Row UsageRow(const v1::Usage& usage, double all_cpu_seconds) {
  const double gib_hours = usage.memory_gib_seconds() / 3600;
  return {usage.queue(),
          usage.user(),
          std::to_string(usage.attempts()),
          TimeCell(usage.task_seconds()),
          TimeCell(usage.cpu_seconds()),
          all_cpu_seconds > 0 ? fmt::format("{:.0f}%", 100 * usage.cpu_seconds() / all_cpu_seconds)
                              : "",
          TimeCell(usage.gpu_seconds()),
          gib_hours > 0 ? fmt::format("{:.2f}", gib_hours) : ""};
}

Result<int> Usage(const Context& context, const GetUsageRequest& given) {
  GetUsageRequest request = given;
  if (!request.by_queue() && !request.by_user()) {
    request.set_by_queue(true);
    request.set_by_user(true);
  }
  MUSTER_ASSIGN(const v1::GetUsageResponse response, Connect(context).GetUsage(request));
  double all_cpu_seconds = 0;
  for (const v1::Usage& usage : response.rows()) all_cpu_seconds += usage.cpu_seconds();
  Listing listing(context, {"QUEUE", "USER", "ATTEMPTS", "TASK-TIME", "CPU-TIME", "CPU-SHARE",
                            "GPU-TIME", "GIB-HOURS"});
  MUSTER_TRY(listing.PrintPage(response.rows(), UsageJson, [&](const v1::Usage& usage) {
    return UsageRow(usage, all_cpu_seconds);
  }));
  return listing.Finish("no task has ended in the last " +
                        FormatDuration(FromMillis(request.since_ms())));
}

Result<> GroupBy(GetUsageRequest& request, std::string_view text) {
  if (text == "queue") {
    request.set_by_queue(true);
  } else if (text == "user") {
    request.set_by_user(true);
  } else {
    return Fail(Code::kInvalid, "'{}' is not queue or user", text);
  }
  return {};
}

}  // namespace

Command UsageCommand() {
  Command command{.name = "usage",
                  .summary = "Report what finished attempts reserved, by queue and user",
                  .examples = R"(muster usage
muster usage --since 7d --by queue
muster usage --since 30d --by user --json)"};
  GetUsageRequest& request = command.Runs(Usage);
  request.set_since_ms(ToMillis(kUsualPeriod));
  command.Option("--since", "D", "How far back to look (24h)",
                 Into(request, &GetUsageRequest::set_since_ms, ParsePositiveMillis));
  command.Option("--by", "queue|user", "A row for each of these (both)",
                 [&](std::string_view text) { return GroupBy(request, text); });
  return command;
}

}  // namespace muster::cli
