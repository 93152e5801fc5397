#pragma once

#include <string>
#include <string_view>

#include "server/api/backend.h"
#include "server/http/traffic.h"

namespace muster::server {

constexpr std::string_view kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

// Of this server, and of the partitions that it owns, so that a sum over servers counts nothing
// twice. It waits for each partition's engine. docs/monitoring.md lists them.
std::string Metrics(Site& site, Traffic& traffic);

}  // namespace muster::server
