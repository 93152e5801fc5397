#pragma once

#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/activity.pb.h"

// Events as they are printed.
namespace muster::cli {

Json EventJson(const v1::Event& event);

Row EventHeadings();
Row EventRow(const v1::Event& event);

}  // namespace muster::cli
