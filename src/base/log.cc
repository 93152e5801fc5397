#include "base/log.h"

#include <atomic>
#include <cstdio>
#include <tuple>

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"

namespace muster {
namespace {

std::atomic<bool>& IsJson() {
  static std::atomic<bool> is_json = false;
  return is_json;
}

}  // namespace

void UseJsonLogs() { IsJson() = true; }

void LogLine(Level level, std::string_view text, std::initializer_list<LogField> fields) {
  const std::int64_t millis = ToUnixMillis(WallNow());
  const std::string second = fmt::format("{:%FT%T}", fmt::gmtime(millis / 1000));
  std::string line = fmt::format("{}Z {}\n", second, text);
  if (IsJson()) {
    nlohmann::ordered_json object = {{"time", fmt::format("{}.{:03}Z", second, millis % 1000)},
                                     {"level", level == Level::kInfo ? "info" : "warning"},
                                     {"message", text}};
    for (const auto& [key, value] : fields) {
      if (!value.empty()) object[key] = value;
    }
    line = object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
  }
  // A log that cannot be written, as on a full disk, must not stop the work.
  std::ignore = std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace muster
