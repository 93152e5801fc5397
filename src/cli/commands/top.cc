#include <unistd.h>

#include <cstdlib>
#include <limits>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "base/units.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/formats/colour.h"
#include "cli/formats/top_view.h"
#include "cli/queries.h"
#include "cli/top/screen.h"
#include "cli/top/snapshots.h"

namespace muster::cli {
namespace {

constexpr Duration kShortestInterval = std::chrono::milliseconds(100);
// For one frame, which scrolls and need not fit.
constexpr int kRowsOfEachList = 20;
constexpr std::size_t kColumnsOfAFile = 160;

struct TopArguments {
  Duration every = std::chrono::seconds(2);
  bool once = false;
};

Result<Duration> ParseInterval(std::string_view text) {
  MUSTER_ASSIGN(const Duration interval, ParseDuration(text));
  if (interval >= kShortestInterval) return interval;
  return Fail(Code::kInvalid, "'{}' is too often; the least is {}", text,
              FormatDuration(kShortestInterval));
}

Glyphs GlyphsOfLocale() {
  for (const char* variable : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const char* value = std::getenv(variable);
    if (value == nullptr || *value == '\0') continue;
    const std::string locale = absl::AsciiStrToLower(value);
    return locale.contains("utf-8") || locale.contains("utf8") ? Glyphs::kUnicode : Glyphs::kAscii;
  }
  return Glyphs::kAscii;
}

Canvas WindowNow() {
  const TerminalSize size = SizeOfTerminal(STDOUT_FILENO);
  return {.columns = size.columns,
          .rows = size.rows,
          .glyphs = GlyphsOfLocale(),
          .in_colour = ShowsColour(STDOUT_FILENO)};
}

Result<int> PrintOneFrame(const Context& context) {
  Client client = Connect(context);
  MUSTER_ASSIGN(const PoolSnapshot pool, TakeSnapshot(client, kRowsOfEachList));
  Canvas canvas = WindowNow();
  canvas.rows = std::numeric_limits<std::size_t>::max();
  if (!StdoutIsTerminal()) canvas.columns = kColumnsOfAFile;
  return context.Answer(SnapshotJson(pool), absl::StrJoin(TopFrame(pool, canvas), "\n"));
}

Result<int> Top(const Context& context, const TopArguments& arguments) {
  if (arguments.once || context.json || !IsCapableTerminal(STDOUT_FILENO)) {
    return PrintOneFrame(context);
  }
  Screen screen;
  const SnapshotFeed feed(context.endpoint, arguments.every, [&] { screen.Wake(); });
  while (true) {
    MUSTER_ASSIGN(const std::optional<int> exit_code, screen.Wait());
    if (exit_code) return *exit_code;
    const SnapshotFeed::News news = feed.Latest();
    if (news.failure) return std::unexpected(*news.failure);
    if (news.pool) MUSTER_TRY(screen.Show(TopFrame(*news.pool, WindowNow(), news.outage)));
  }
}

}  // namespace

Command TopCommand() {
  Command command{.name = "top",
                  .summary = "Watch the pool's use, throughput, queues, jobs and workers; q leaves",
                  .examples = R"(muster top
muster top --every 500ms
muster top --json | jq .backlog)"};
  TopArguments& arguments = command.Runs(Top);
  command.Option("--every", "D", "How often to look again (2s)",
                 Into(arguments.every, ParseInterval));
  command.Switch("--once", "Print one frame, as it does when not on a terminal", arguments.once);
  return command;
}

}  // namespace muster::cli
