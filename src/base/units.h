#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

// Quantities and durations as people write them.
namespace muster {

// "500ms", "90s", "1h30m", "1.5h", "7d". Only "0" needs no unit.
Result<Duration> ParseDuration(std::string_view text);

// Kubernetes quantities ("0.5", "500m", "512Mi", "4G", "1e3"), rounded up. Bytes may also be
// written "4GB", "4GiB" or "4g".
Result<std::int64_t> ParseCpuMillis(std::string_view text);
Result<std::int64_t> ParseBytes(std::string_view text);
// A quantity that must be whole: "3", "10M".
Result<std::int64_t> ParseCount(std::string_view text);
// What a task may ask of GPUs, in thousandths: a part of one card, or whole ones.
Result<std::int64_t> ParseGpuMillis(std::string_view text);
Result<> CheckGpuMillis(std::int64_t millis);

// "250ms", "1.5s", "2m5s", "3h20m": rounded for reading.
std::string FormatDuration(Duration duration);
// "2", "0.5"
std::string FormatCpu(std::int64_t millis);
// In the unit that makes it whole if there is one ("64M", "512Mi"), else rounded ("1.3Gi").
std::string FormatBytes(std::int64_t bytes);

}  // namespace muster
