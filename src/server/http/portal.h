#pragma once

#include <atomic>

#include "server/api/backend.h"
#include "server/http/calls.h"
#include "server/http/traffic.h"

namespace muster::server {

// All that is behind the HTTP door: the probes, the dashboard, the metrics and the API. The door
// must be destroyed first.
class Portal {
 public:
  explicit Portal(Site& site) : site_(site) {}

  // Once the site is whole. Until then only the probes and the dashboard's files are served.
  void Open(bool needs_certificates);
  HttpPlan Plan(HttpRequest request);
  Traffic& traffic() { return traffic_; }

 private:
  [[nodiscard]] HttpPart Readiness() const;
  [[nodiscard]] Result<> Screen(const HttpCall& call, std::string_view request) const;
  HttpPlan PlanDocument(std::string_view path, const HttpCall& call, std::string_view type,
                        std::function<std::string()> write);
  HttpPlan PlanCall(const Target& target, HttpCall call);

  Site& site_;
  Traffic traffic_;
  bool needs_certificates_ = false;
  std::atomic<bool> is_open_ = false;
  Crew crew_;
};

}  // namespace muster::server
