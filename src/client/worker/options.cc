#include <sched.h>
#include <unistd.h>

#include "base/limits.h"
#include "base/result.h"
#include "client/host.h"
#include "client/text.h"
#include "client/worker/executor.h"

namespace muster::client {
namespace {

std::int64_t CpuCount() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return ::sysconf(_SC_NPROCESSORS_ONLN);
  return CPU_COUNT(&allowed);
}

}  // namespace

Result<WorkerOptions> CompleteOptions(WorkerOptions options) {
  if (options.name.empty()) options.name = fmt::format("{}-{}", HostName(), ::getpid());
  if (options.node.empty()) options.node = HostName();
  if (!options.cpu_millis) options.cpu_millis = 1000 * CpuCount();
  if (!options.memory_bytes)
    options.memory_bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);

  if (options.prefetch > kMaxPrefetch)
    return Fail(Code::kInvalid, "--prefetch can be at most {}", kMaxPrefetch);
  for (const unsigned width : {options.fetch_width, options.report_width}) {
    if (width < 1 || width > kMaxStageWidth) {
      return Fail(Code::kInvalid, "--fetch-width and --report-width must be from 1 to {}",
                  kMaxStageWidth);
    }
  }
  // The server checks the rest, but protobuf could not carry such text to it.
  bool is_text = IsUtf8(options.name) && IsUtf8(options.node);
  for (const auto& [key, value] : options.labels) is_text &= IsUtf8(key) && IsUtf8(value);
  for (const auto& [name, amount] : options.resources) is_text &= IsUtf8(name);
  if (!is_text)
    return Fail(Code::kInvalid, "a worker's name, node, labels and resources must be UTF-8");
  return options;
}

}  // namespace muster::client
