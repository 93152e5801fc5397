#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace muster::server {

using Parameters = std::vector<std::pair<std::string, std::string>>;

// What a request asks for: "/v1/jobs/7?wait_ms=100", with its escapes undone.
struct Target {
  std::vector<std::string> segments;
  Parameters query;

  static Result<Target> Parse(std::string_view text);
  // What stands for each {name} of a pattern such as "/v1/jobs/{job}", if the path is like it.
  [[nodiscard]] std::optional<Parameters> Match(std::string_view pattern) const;
};

}  // namespace muster::server
