#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

// Where the members of a gang reach each other.
namespace muster::server {

// A host's name or IP address, with no port. It may be empty.
Result<> CheckAddress(std::string_view address);

// The IP address in gRPC's name for the far end of a call, such as "ipv4:10.0.0.7:40312".
std::string HostOfPeer(std::string_view peer);

// A loopback address means the server's machine. If any member is elsewhere, every member is given
// an outside address of this machine instead: rank 0 too, since it may bind to what it is told.
std::vector<std::string> ReachableByAll(std::vector<std::string> peers);

}  // namespace muster::server
