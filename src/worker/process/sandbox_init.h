#pragma once

#include <sys/types.h>

#include <cstdint>
#include <expected>
#include <optional>

#include "base/file.h"
#include "worker/process/protocol.h"

// Bubblewrap never sees a command. It starts a copy of this program as process 1 of the sandbox,
// and that init starts the command as a guardian would. So a task's environment cannot reach
// bubblewrap, and the guardian learns what bubblewrap would blur: why a start failed, and whether
// 137 was an exit code or a signal.
namespace muster::process {

// An init tells its guardian kFailed, or else kBegan and later kEnded.
struct Note {
  enum class Kind : std::uint8_t { kFailed, kBegan, kEnded };
  Kind kind = Kind::kFailed;
  StartError error;
  int wait_status = 0;
  std::int64_t peak_kib = 0;
};

struct Started {
  pid_t pid = 0;
  Fd notes;  // Only from a sandbox.
};

// As Spawn, but the child is bubblewrap.
std::expected<Started, StartError> SpawnSandbox(const Launch& launch, const Outputs& outputs,
                                                const Fd& cgroup);
// Never blocks. Closes `notes` once no more can come.
std::optional<Note> ReadNote(Fd& notes);

// The life of an init, which lasts as long as any process in its sandbox.
int ServeAsInit(char** argv);

}  // namespace muster::process
