#pragma once

#include <memory>
#include <stop_token>
#include <vector>

#include "base/result.h"
#include "client/target.h"

namespace grpc {
class Channel;
}

namespace muster::client {

// How soon a silent server is given up. It pays to be wary only where another can take the call.
enum class Temper : bool { kPatient, kWary };

// It connects when it is first used.
Result<std::shared_ptr<grpc::Channel>> MakeChannel(const Target& target, Temper temper);

struct Dialled {
  Target target;
  std::shared_ptr<grpc::Channel> channel;
};

// A channel to the first of these that answers, trying last those that have failed lately. If none
// answers, calls on the channel fail with the reason. A mistake in TLS is an error, but only
// kUnavailable once the same files have worked: they may be in the middle of being renewed.
Result<Dialled> Dial(std::vector<Target> targets, const std::stop_token& stop);

}  // namespace muster::client
