#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/resources.h"
#include "base/result.h"
#include "base/time.h"
#include "core/records.h"
#include "muster/v1/task.pb.h"

// Checks on what callers send. `what` names the field in the error.
namespace muster::server {

using WireLabels = google::protobuf::Map<std::string, std::string>;

// One line of bounded length, which may be empty.
Result<> CheckText(std::string_view what, std::string_view text);
// The same, but not empty.
Result<> CheckName(std::string_view what, std::string_view name);
Result<> CheckAmount(std::string_view what, std::int64_t amount);
Result<> CheckNamedAmounts(const google::protobuf::Map<std::string, std::int64_t>& named);
// It may be empty.
Result<> CheckDeployment(std::string_view name);

Result<Duration> ReadDuration(std::string_view what, std::int64_t millis);
Result<Resources> ReadResources(const v1::Resources& wire);
Result<std::map<std::string, std::string>> ReadLabels(std::string_view what,
                                                      const WireLabels& wire);
// The full path, in lower case: "CI.web" is "root.ci.web".
Result<std::string> ReadQueueName(std::string_view name);
// The same for any queue that can exist, root and the preserved ones too. Empty is root.
Result<std::string> ReadQueueFilter(std::string_view name);
// An empty deployment is the default one, and an empty version is unversioned.
Result<core::Target> ReadTarget(const std::string& deployment, const std::string& version);

// Such a JOB is an id, so it cannot be a name.
bool IsAllDigits(std::string_view text);

}  // namespace muster::server
