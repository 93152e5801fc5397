#include "server/api/validate.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/limits.h"
#include "client/wire.h"
#include "core/queues/tree_config.h"

namespace muster::server {
namespace {

std::string FullPath(std::string_view name) {
  std::string path = absl::AsciiStrToLower(std::string(name));
  return core::IsWithin(path, core::kRootQueue) ? path
                                                : fmt::format("{}.{}", core::kRootQueue, path);
}

std::unexpected<Error> NotAQueue(std::string_view name) {
  return Fail(
      Code::kInvalid,
      "{} is not a queue's name; between dots, use 1 to 64 letters, digits or any of _:#/@-", name);
}

bool EveryPart(const std::string& path, bool (*is_valid)(std::string_view)) {
  return std::ranges::all_of(std::vector<std::string>(absl::StrSplit(path, '.')), is_valid);
}

// A preserved queue whose name was taken is "a~2".
bool IsNameOrVariant(std::string_view part) {
  const std::size_t mark = part.find('~');
  return core::IsQueueName(part.substr(0, mark)) &&
         (mark == std::string_view::npos || IsAllDigits(part.substr(mark + 1)));
}

Result<> CheckUnreserved(std::string_view what, std::string_view name) {
  MUSTER_TRY(CheckText(what, name));
  if (!name.starts_with("__")) return {};
  return Fail(Code::kInvalid, "{} is {}, and names that begin with __ are reserved; choose another",
              what, name);
}

}  // namespace

Result<> CheckText(std::string_view what, std::string_view text) {
  if (text.size() > kMaxNameBytes) {
    return Fail(Code::kInvalid, "{} has {} bytes; shorten it to {}", what, text.size(),
                kMaxNameBytes);
  }
  if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
    return Fail(Code::kInvalid, "{} has a control character, such as a line break; remove it",
                what);
  }
  return {};
}

Result<> CheckName(std::string_view what, std::string_view name) {
  if (name.empty()) return Fail(Code::kInvalid, "{} is empty; give one", what);
  return CheckText(what, name);
}

Result<> CheckAmount(std::string_view what, std::int64_t amount) {
  if (amount >= 0 && amount <= kMaxQuantity) return {};
  return Fail(Code::kInvalid, "{} is {}; it must be from 0 to {}", what, amount, kMaxQuantity);
}

Result<> CheckNamedAmounts(const google::protobuf::Map<std::string, std::int64_t>& named) {
  if (named.size() > kMaxEntries) {
    return Fail(Code::kInvalid, "there are {} named resources; the limit is {}", named.size(),
                kMaxEntries);
  }
  for (const auto& [name, amount] : named) {
    MUSTER_TRY(CheckName("a resource's name", name));
    if (name == "cpu" || name == "mem" || name == "memory") {
      return Fail(Code::kInvalid, "{} is not a named resource; use --cpu or --mem", name);
    }
    MUSTER_TRY(CheckAmount(name, amount));
    if (client::IsGpuName(name)) {
      MUSTER_TRY(CheckAmount("the GPUs, in thousandths,", amount * kWholeGpu));
    }
  }
  return {};
}

Result<> CheckDeployment(std::string_view name) {
  MUSTER_TRY(CheckUnreserved("the deployment's name", name));
  if (!name.contains(':')) return {};
  return Fail(Code::kInvalid,
              "the deployment's name {} would be read as NAME:VERSION; leave out colons", name);
}

Result<Duration> ReadDuration(std::string_view what, std::int64_t millis) {
  if (millis >= 0 && millis <= ToMillis(kMaxDuration)) return FromMillis(millis);
  return Fail(Code::kInvalid, "{} is {} ms; it must be from 0 to ten years", what, millis);
}

Result<Resources> ReadResources(const v1::Resources& wire) {
  MUSTER_TRY(CheckAmount("the CPU, in thousandths,", wire.cpu_millis()));
  MUSTER_TRY(CheckAmount("the memory", wire.memory_bytes()));
  MUSTER_TRY(CheckAmount("the GPUs, in thousandths,", wire.gpu_millis()));
  MUSTER_TRY(CheckNamedAmounts(wire.named()));
  return client::FromWire(wire);
}

Result<std::map<std::string, std::string>> ReadLabels(std::string_view what,
                                                      const WireLabels& wire) {
  if (wire.size() > kMaxEntries) {
    return Fail(Code::kInvalid, "there are {} {}s; the limit is {}", wire.size(), what,
                kMaxEntries);
  }
  for (const auto& [key, value] : wire) {
    MUSTER_TRY(CheckName(fmt::format("a {}'s key", what), key));
    MUSTER_TRY(CheckText(fmt::format("the {} {}", what, key), value));
  }
  return std::map<std::string, std::string>(wire.begin(), wire.end());
}

Result<std::string> ReadQueueName(std::string_view name) {
  MUSTER_TRY(CheckName("the queue's name", name));
  std::string path = FullPath(name);
  if (path == core::kRootQueue) {
    return Fail(Code::kInvalid,
                "root holds no jobs itself; name a queue below it, such as default");
  }
  if (!EveryPart(path, core::IsQueueName)) return NotAQueue(name);
  return path;
}

Result<std::string> ReadQueueFilter(std::string_view name) {
  MUSTER_TRY(CheckText("the queue's name", name));
  std::string path = FullPath(name.empty() ? core::kRootQueue : name);
  if (!EveryPart(path, IsNameOrVariant)) return NotAQueue(name);
  return path;
}

Result<core::Target> ReadTarget(const std::string& deployment, const std::string& version) {
  MUSTER_TRY(CheckDeployment(deployment));
  MUSTER_TRY(CheckUnreserved("the version's name", version));
  if (deployment.empty()) return core::Target{.version = version};
  return core::Target{.deployment = deployment, .version = version};
}

bool IsAllDigits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

}  // namespace muster::server
