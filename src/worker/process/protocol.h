#pragma once

#include <cstdint>
#include <optional>

#include "base/file.h"
#include "base/result.h"
#include "worker/process/runner.h"

// What a worker and a guardian say over their stream socket. Both are the same executable, so
// structs travel as they lie in memory.
//
// The guardian sends a Greeting, and then one Report for each kStart. A kStop or kKill that
// crosses with the Report finds the guardian idle, and is ignored.
namespace muster::process {

// A guardian's argv is this name and its cgroup's path, which may be empty. Its stdin is the
// socket and its stdout /dev/null.
constexpr const char* kGuardianName = "muster-guardian";

struct Greeting {
  bool cgroup_limits_memory = false;
};

// The write ends of a command's pipes.
struct Outputs {
  Fd out;
  Fd err;
};

struct Order {
  enum class Kind : std::uint8_t { kStart, kStop, kKill };
  Kind kind = Kind::kStart;
  Launch launch;
  Outputs outputs;  // Missing if the guardian had no room for the descriptors.
};

struct StartError {
  enum class Step : std::uint8_t {
    kCreateProcess,
    kBuildSandbox,
    kChangeUser,
    kEnterDirectory,
    kExecute
  };
  Step step = Step::kCreateProcess;
  int number = 0;               // An errno.
  bool program_exists = false;  // With kExecute.
};

struct Report {
  Exit::Cause cause = Exit::Cause::kExited;
  StartError start_error;  // With kStartFailed.
  int wait_status = 0;     // Of the main process.
  Duration ran{0};
  std::int64_t peak_memory = 0;
};

std::string Encode(const Launch& launch);
Launch Decode(std::string_view encoded);

Result<> SendStart(int socket, const Launch& launch, const Outputs& outputs);
// Never blocks. A guardian that cannot be told has died, which ReceiveReport will find.
void SendEnd(int socket, Order::Kind kind);
// Nothing once the worker is gone.
std::optional<Order> ReceiveOrder(int socket);

// A worker that cannot be told has died, which ReceiveOrder will find.
void Send(int socket, const Greeting& greeting);
void Send(int socket, const Report& report);

// How a guardian that sent nothing died.
enum class Silence : std::uint8_t { kOrdersRead, kOrdersUnread };
std::expected<Greeting, Silence> ReceiveGreeting(int socket);
std::expected<Report, Silence> ReceiveReport(int socket);

}  // namespace muster::process
