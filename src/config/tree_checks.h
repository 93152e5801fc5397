#pragma once

#include "config/queues.h"
#include "config/report.h"

namespace muster::config {

// That each queue's quota, limits and template agree with each other and with the queues above.
void CheckTree(const WrittenQueue& root, const Report& report);

}  // namespace muster::config
