#pragma once

#include <map>
#include <utility>

#include "core/core.h"
#include "core/jobs/job.h"

namespace muster::core {

// A build's client can be told of nothing but an outcome. So an action that no worker could run,
// however empty, waits only so long for one to appear, and then fails with the reason.
class Stranded {
 public:
  explicit Stranded(Core::Parts& parts) : parts_(parts) {}

  void Review();
  [[nodiscard]] MonoTime NextReview() const;

 private:
  using Since = std::map<std::pair<JobId, ShapeId>, MonoTime>;

  void Review(Job& job, ShapeId shape, Since& still);

  Core::Parts& parts_;
  Since since_;
  MonoTime next_review_;
};

}  // namespace muster::core
