#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include <absl/strings/match.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/result.h"
#include "client/host.h"
#include "client/text.h"
#include "client/wire.h"
#include "client/worker/executor.h"
#include "client/worker/gpus.h"

namespace muster::client {
namespace {

// With no persistence daemon, nvidia-smi takes a second or two to wake each card.
constexpr Duration kDetectionPatience = std::chrono::seconds(30);
constexpr const char* kModelLabel = "gpu.model";

std::int64_t CpuCount() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return ::sysconf(_SC_NPROCESSORS_ONLN);
  return CPU_COUNT(&allowed);
}

void OfferDetectedGpus(WorkerOptions& options, const char* visible) {
  const Result<std::vector<Card>> detected = DetectCards(kDetectionPatience);
  if (!detected) {
    Warn("worker {} offers no GPUs, since {}; if it has some, give --gpu N", options.name,
         detected.error().message);
    return;
  }
  std::vector<Card> cards = visible == nullptr ? *detected : VisibleCards(*detected, visible);
  cards.resize(std::min<std::size_t>(cards.size(), kMaxGpus));
  options.gpus = cards.size();
  const auto is_model = [](const auto& label) {
    return absl::EqualsIgnoreCase(label.first, kModelLabel);
  };
  if (cards.empty() || std::ranges::any_of(options.labels, is_model)) return;
  if (std::ranges::count(cards, cards.front().model, &Card::model) == std::ssize(cards)) {
    options.labels[kModelLabel] = cards.front().model;
  } else {
    Warn(
        "worker {} has no label {}, since its GPUs differ; run a worker for each model, each with "
        "its own {}",
        options.name, kModelLabel, kVisibleDevices);
  }
}

Result<> CompleteGpus(WorkerOptions& options) {
  bool is_given = options.gpus.has_value();
  std::int64_t count = options.gpus.value_or(0);
  for (const auto& [name, amount] : options.resources) {
    if (!IsGpuName(name)) continue;
    is_given = true;
    count = std::max(count, amount);
  }
  const char* visible = std::getenv(kVisibleDevices);
  if (!is_given) {
    OfferDetectedGpus(options, visible);
    return {};
  }
  if (count > kMaxGpus) return Fail(Code::kInvalid, "--gpu can be at most {}", kMaxGpus);
  if (visible != nullptr && std::ssize(SplitDevices(visible)) < count) {
    return Fail(Code::kInvalid,
                "--gpu is {}, but {}='{}' allows fewer cards; lower the one, or unset the other",
                count, kVisibleDevices, Printable(visible));
  }
  options.gpus = count;
  return {};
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
  MUSTER_TRY(CompleteGpus(options));
  // The server checks the rest, but protobuf could not carry such text to it.
  bool is_text = IsUtf8(options.name) && IsUtf8(options.node) && IsUtf8(options.size) &&
                 IsUtf8(options.generation) && IsUtf8(options.deployment) &&
                 IsUtf8(options.version) && IsUtf8(options.address);
  for (const auto& [key, value] : options.labels) is_text &= IsUtf8(key) && IsUtf8(value);
  for (const auto& [name, amount] : options.resources) is_text &= IsUtf8(name);
  if (!is_text) {
    return Fail(Code::kInvalid,
                "a worker's name, node, size, generation, deployment, version, address, labels and "
                "resources must be UTF-8");
  }
  return options;
}

}  // namespace muster::client
