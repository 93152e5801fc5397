#include "cli/formats/top_view.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <utility>

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "base/units.h"
#include "base/words.h"
#include "cli/formats/colour.h"
#include "cli/formats/fields.h"
#include "cli/formats/progress.h"
#include "cli/formats/table.h"
#include "cli/formats/worker_view.h"
#include "client/outcome.h"

namespace muster::cli {
namespace {

using Lines = std::vector<std::string>;
using Point = v1::History::Point;

constexpr std::size_t kLabelWidth = 12;
constexpr std::size_t kFigureWidth = 38;  // What a graph leaves for the figures beside it.
constexpr std::size_t kNarrowestGraph = 8;
constexpr std::size_t kWidestGraph = 60;
constexpr std::size_t kBarWidth = 10;
constexpr std::size_t kNarrowestCell = 16;
// A blank line, the headings, one row, and the count of the rest.
constexpr std::size_t kShortestSection = 4;

double Share(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

std::string Millis(double millis) { return FormatDuration(Duration(std::llround(millis * 1000))); }

std::string Title(const PoolSnapshot& pool) {
  const v1::Overview& overview = pool.overview;
  std::vector<std::string> states;
  for (const auto& [count, state] :
       {std::pair(overview.busy() + overview.assigned(), "busy"),
        std::pair(overview.idle(), "idle"), std::pair(overview.disabled(), "disabled"),
        std::pair(overview.lost(), "lost")}) {
    if (count > 0) states.push_back(fmt::format("{} {}", count, state));
  }
  return fmt::format("Partition {}: {}, {} running, {}{}", pool.root.partition(),
                     Counted(pool.root.jobs(), "job"), Counted(pool.root.running(), "task"),
                     Counted(overview.registered() + overview.lost(), "worker"),
                     states.empty() ? "" : " (" + absl::StrJoin(states, ", ") + ")");
}

// One of the lists. Its columns are in order of importance, since a narrow window loses the last.
struct Section {
  Row headings;
  std::vector<Row> rows;
  std::int64_t total = 0;  // Those that were not fetched too.
  const char* noun = "";
  const char* if_empty = "";
  std::size_t height = 0;  // The lines that it has been given.

  [[nodiscard]] std::size_t FullHeight() const {
    return 2 + rows.size() + (std::cmp_greater(total, rows.size()) ? 1 : 0);
  }
};

Section Queues(const PoolSnapshot& pool, Glyphs glyphs) {
  Section section{.headings = {"QUEUE", "JOBS", "RUNNING", "WAITING", "USED", "GUARANTEED"},
                  .total = pool.leaf_count,
                  .noun = "more queue",
                  .if_empty = "No queue has been used yet"};
  for (const v1::Queue& queue : pool.leaves) {
    const double used = std::min(queue.used_share(), 1.0);
    const double guaranteed = queue.guaranteed_share();
    section.rows.push_back({queue.path(), std::to_string(queue.jobs()),
                            std::to_string(queue.running()), std::to_string(BacklogOf(queue)),
                            fmt::format("{} {:3.0f}%", Bar(used, kBarWidth, glyphs), 100 * used),
                            guaranteed > 0 ? fmt::format("{:.0f}%", 100 * guaranteed) : ""});
  }
  return section;
}

Section Jobs(const PoolSnapshot& pool, Glyphs glyphs) {
  Section section{.headings = {"JOB", "NAME", "STATE", "PROGRESS", "DONE", "RUNNING", "FAILED",
                               "AGE", "USER", "QUEUE"},
                  .total = pool.root.jobs(),
                  .noun = "more job",
                  .if_empty = "No job is unfinished; `muster submit` adds one"};
  for (const v1::Job& job : pool.jobs) {
    const v1::TaskCounts& counts = job.counts();
    const std::uint32_t done = counts.succeeded() + counts.failed() + counts.cancelled();
    section.rows.push_back(
        {std::to_string(job.id()), job.name(), NameOf(job.state()),
         Bar(Share(done, job.tasks()), kBarWidth, glyphs), fmt::format("{}/{}", done, job.tasks()),
         std::to_string(counts.running()), Cell(UnlessZero(counts.failed())),
         Between(job.submitted_unix_ms(), pool.history.now_unix_ms()), job.user(), job.queue()});
  }
  return section;
}

Section Workers(const PoolSnapshot& pool, Glyphs glyphs) {
  Section section{.headings = {"WORKER", "STATE", "RUNNING", "USED", "CPU", "MEMORY", "NODE"},
                  .total = pool.overview.registered() + pool.overview.lost(),
                  .noun = "more worker",
                  .if_empty = "No worker has joined; `muster worker` starts one"};
  for (const v1::Worker& worker : pool.workers) {
    const v1::Resources& used = worker.used();
    const v1::Resources& all = worker.capacity();
    const double fullest = std::max({Share(used.cpu_millis(), all.cpu_millis()),
                                     Share(used.memory_bytes(), all.memory_bytes()),
                                     Share(used.gpu_millis(), all.gpu_millis())});
    section.rows.push_back({worker.name(), StateOf(worker), std::to_string(worker.running()),
                            Bar(fullest, kBarWidth, glyphs), CpuCell(worker), MemoryCell(worker),
                            worker.node()});
  }
  return section;
}

// Each in turn gets the least that is of use, and then they take turns at what is left.
void ShareOut(std::size_t lines, std::span<Section* const> sections) {
  for (Section* section : sections) {
    const std::size_t least = std::min(section->FullHeight(), kShortestSection);
    if (least > lines) break;
    section->height = least;
    lines -= least;
  }
  for (bool grew = true; grew;) {
    grew = false;
    for (Section* section : sections) {
      if (lines == 0 || section->height == 0 || section->height == section->FullHeight()) continue;
      ++section->height;
      --lines;
      grew = true;
    }
  }
}

class Frame {
 public:
  Frame(const PoolSnapshot& pool, const Canvas& canvas)
      : pool_(pool),
        canvas_(canvas),
        graph_width_(
            std::clamp(canvas.columns - std::min(canvas.columns, kLabelWidth + kFigureWidth),
                       kNarrowestGraph, kWidestGraph)) {}

  Lines Draw(const std::string& alert) && {
    AddText(alert.empty() ? Title(pool_) : alert, alert.empty() ? Colour::kBold : Colour::kRed);
    AddUse();
    AddHistory();
    Section queues = Queues(pool_, canvas_.glyphs);
    Section jobs = Jobs(pool_, canvas_.glyphs);
    Section workers = Workers(pool_, canvas_.glyphs);
    lines_.resize(std::min(lines_.size(), canvas_.rows));
    ShareOut(canvas_.rows - lines_.size(), std::array{&jobs, &workers, &queues});
    for (const Section* section : {&queues, &jobs, &workers}) AddSection(*section);
    return std::move(lines_);
  }

 private:
  [[nodiscard]] std::string Painted(std::string_view text, Colour colour) const {
    return Paint(text, canvas_.in_colour ? colour : Colour::kNone);
  }

  void AddText(std::string_view text, Colour colour) {
    lines_.push_back(Painted(Abridge(text, canvas_.columns), colour));
  }

  void AddGraph(std::string_view label, const std::string& graph, const std::string& figures) {
    const std::size_t taken = kLabelWidth + graph_width_ + 2;
    if (canvas_.columns < taken + kNarrowestCell) {
      AddText(fmt::format("{:{}}{}", label, kLabelWidth, figures), Colour::kNone);
    } else {
      lines_.push_back(fmt::format("{:{}}{}  {}", label, kLabelWidth, Painted(graph, Colour::kCyan),
                                   Abridge(figures, canvas_.columns - taken)));
    }
  }

  void AddUse() {
    const auto add = [&](const char* label, std::int64_t used, std::int64_t all, auto format) {
      AddGraph(label, Bar(Share(used, all), graph_width_, canvas_.glyphs),
               fmt::format("{} of {}", format(used), format(all)));
    };
    const v1::Resources used = pool_.Used();
    const v1::Resources& all = pool_.capacity;
    add("CPU", used.cpu_millis(), all.cpu_millis(), FormatCpu);
    add("Memory", used.memory_bytes(), all.memory_bytes(), FormatBytes);
    if (all.gpu_millis() > 0) add("GPU", used.gpu_millis(), all.gpu_millis(), FormatCpu);
  }

  void AddHistory() {
    const v1::History& history = pool_.history;
    const int shown = std::min(history.points_size(), static_cast<int>(graph_width_));
    std::vector<double> rates;
    std::vector<double> backlogs;
    std::vector<double> waits;
    std::int64_t failed = 0;
    for (const Point& point : history.points() | std::views::drop(history.points_size() - shown)) {
      rates.push_back(1000 * Share(point.succeeded() + point.failed(), history.step_ms()));
      backlogs.push_back(static_cast<double>(point.queued() + point.waiting()));
      waits.push_back(point.wait_p95_ms());
      failed += point.failed();
    }
    // The last step has only begun, and alone would read as a fall.
    if (!rates.empty()) rates.back() = pool_.EndedPerSecond(2);
    const auto spark = [&](const auto& values) {
      return Sparkline(values, graph_width_, canvas_.glyphs);
    };
    const double rate = pool_.EndedPerSecond();
    const Duration span = FromMillis(history.step_ms()) * graph_width_;
    AddGraph("Throughput", spark(rates),
             fmt::format("{}; {} failed in {}", rate > 0 ? FormatRate(rate) : "0/s", failed,
                         FormatDuration(span)));
    AddGraph("Backlog", spark(backlogs), Counted(BacklogOf(pool_.root), "task"));
    const Point* wait = pool_.LatestWait();
    AddGraph("Wait", spark(waits),
             wait == nullptr ? "none has started lately"
                             : fmt::format("median {}, p95 {}", Millis(wait->wait_p50_ms()),
                                           Millis(wait->wait_p95_ms())));
  }

  void AddSection(const Section& section) {
    if (section.height == 0) return;
    lines_.emplace_back();
    if (section.rows.empty()) {
      AddText(section.if_empty, Colour::kFaint);
      return;
    }
    const bool is_whole = section.height == section.FullHeight();
    const std::size_t shown = is_whole ? section.rows.size() : section.height - 3;
    Table table(section.headings, std::max(canvas_.columns / 4, kNarrowestCell));
    for (const Row& row : section.rows | std::views::take(shown)) table.Add(row);
    table.FitTo(canvas_.columns);
    const Lines text = absl::StrSplit(table.Take(canvas_.in_colour), '\n', absl::SkipEmpty());
    lines_.push_back(Painted(text.front(), Colour::kBold));
    lines_.insert(lines_.end(), text.begin() + 1, text.end());
    const std::int64_t total = std::max(section.total, std::ssize(section.rows));
    if (const std::int64_t rest = total - static_cast<std::int64_t>(shown); rest > 0) {
      AddText("and " + Counted(rest, section.noun), Colour::kFaint);
    }
  }

  const PoolSnapshot& pool_;
  const Canvas& canvas_;
  const std::size_t graph_width_;
  Lines lines_;
};

}  // namespace

Lines TopFrame(const PoolSnapshot& pool, const Canvas& canvas, const std::string& alert) {
  return Frame(pool, canvas).Draw(alert);
}

}  // namespace muster::cli
