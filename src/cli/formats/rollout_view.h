#pragma once

#include <string>

#include "base/time.h"
#include "cli/formats/json.h"
#include "cli/formats/table.h"
#include "muster/v1/rollouts.pb.h"

// Deployments, their versions and their rollouts, as they are printed.
namespace muster::cli {

// "ci:v2", or "ci" with no version.
std::string TargetText(const std::string& deployment, const std::string& version);

// The fields that say where a deployment's work goes.
Json RampJson(const std::string& name, const v1::Ramp& ramp);
Json DeploymentJson(const v1::Deployment& deployment);

Row DeploymentHeadings();
Row DeploymentRow(const v1::Deployment& deployment);

// Several lines, with no last newline.
std::string DescribeDeployment(const v1::Deployment& deployment, WallTime now);

// "ci, revision 4: made v2 current"
std::string DescribeChange(const v1::ChangeRolloutResponse& change);

}  // namespace muster::cli
