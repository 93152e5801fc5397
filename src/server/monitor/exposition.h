#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/histogram.h"

namespace muster::server {

// Metrics in Prometheus's text format. Debian's prometheus-cpp would do this too, but it is only a
// shared library, and brings a web server with it.
class Exposition {
 public:
  using Labels = std::vector<std::pair<std::string_view, std::string>>;

  // Names go without "muster_". One that ends in "_total" is a counter, and any other a gauge.
  void Add(std::string_view name, std::string_view help, const Labels& labels, double value);
  void Add(std::string_view name, std::string_view help, const Labels& labels,
           const Histogram& histogram);

  [[nodiscard]] std::string Text() const;

 private:
  std::string& Family(std::string_view name, std::string_view type, std::string_view help);

  std::map<std::string, std::string> families_;
};

}  // namespace muster::server
