#pragma once

#include <string>
#include <string_view>

#include "muster/result.h"
#include "muster/v1/task.pb.h"

// States and outcomes in words.
namespace muster {

// Begins the message of a command whose outputs were at fault. Like a handler's error, that has
// no exit code.
constexpr std::string_view kOutputsRefused = "outputs refused";

// The names that scripts rely on: "queued", "out_of_memory". Empty if unspecified.
std::string NameOf(v1::TaskState state);
std::string NameOf(v1::Reason reason);
const char* NameOf(Code code);

// What tasks that ended alike have in common: "exit 3", "signal 9", "out of memory", "cancelled".
std::string CauseOf(v1::TaskState state, const v1::Outcome& outcome);
// The cause, with the outcome's message.
std::string DescribeEnd(v1::TaskState state, const v1::Outcome& outcome);

}  // namespace muster
