#include "base/log.h"

#include <cstdio>
#include <ctime>
#include <tuple>

#include <fmt/chrono.h>

namespace muster {

void LogLine(std::string_view text) {
  const std::string line = fmt::format("{:%FT%TZ} {}\n", fmt::gmtime(std::time(nullptr)), text);
  // A log that cannot be written, as on a full disk, must not stop the work.
  std::ignore = std::fwrite(line.data(), 1, line.size(), stderr);
}

}  // namespace muster
