#include "cli/formats/workload_view.h"

#include <algorithm>

#include <absl/strings/str_join.h>

#include "base/units.h"
#include "cli/formats/fields.h"
#include "simulate/cells.h"

namespace muster::cli {
namespace {

std::string SecondsCell(Duration duration) { return simulate::ExactSeconds(duration) + "s"; }
std::string SecondsUnlessZero(std::int64_t millis) {
  return millis == 0 ? "" : SecondsCell(FromMillis(millis));
}

// With a unit, unless that would round it.
std::string ExactBytes(std::int64_t bytes) {
  const std::string text = FormatBytes(bytes);
  return ParseBytes(text) == bytes ? text : std::to_string(bytes);
}

template <typename Map>
std::string Pairs(const Map& map) {
  return absl::StrJoin(Sorted(map), ";", absl::PairFormatter("="));
}

// A tag is free text, and one that a cell cannot hold would spoil the whole file.
std::string Tags(const v1::Job& job) {
  auto tags = Sorted(job.tags());
  std::erase_if(tags, [](const auto& tag) {
    const std::string entry = tag.first + "=" + tag.second;
    return entry.contains(';') || !simulate::ParsePairs(entry);
  });
  return Pairs(tags);
}

}  // namespace

Row WorkloadHeadings() {
  return {"id",   "submit",    "run",    "time", "start_within", "gang",     "cpu",
          "mem",  "gpu",       "where",  "user", "queue",        "priority", "resource",
          "size", "exclusive", "spread", "same", "tags"};
}

Row WorkloadRow(const v1::Job& job, const std::string& id, Duration submit, Duration run) {
  const v1::Needs& needs = job.needs().empty()
                               ? v1::Needs::default_instance()
                               : *std::ranges::max_element(job.needs(), {}, &v1::Needs::tasks);
  const v1::Resources& resources = needs.resources();
  return {id,
          SecondsCell(submit),
          SecondsCell(run),
          SecondsUnlessZero(needs.time_limit_ms()),
          SecondsUnlessZero(job.start_within_ms()),
          job.has_gang() ? std::to_string(job.tasks()) : "",
          FormatCpu(resources.cpu_millis()),
          resources.memory_bytes() == 0 ? "" : ExactBytes(resources.memory_bytes()),
          resources.gpu_millis() == 0 ? "" : FormatCpu(resources.gpu_millis()),
          Pairs(needs.constraints().where()),
          job.user(),
          job.queue(),
          Cell(UnlessZero(job.priority())),
          Pairs(resources.named()),
          needs.constraints().size(),
          needs.constraints().exclusive() ? "true" : "",
          job.gang().spread() ? "node" : "",
          job.gang().same(),
          Tags(job)};
}

}  // namespace muster::cli
