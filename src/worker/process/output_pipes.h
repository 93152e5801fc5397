#pragma once

#include <array>
#include <cstddef>

#include "base/file.h"
#include "base/result.h"
#include "worker/process/protocol.h"

namespace muster::process {

// Carries one command's stdout and stderr to Controls::on_output. A command that writes faster
// than that returns is blocked by the full pipe, so nothing piles up.
class OutputPipes {
 public:
  explicit OutputPipes(const Controls& controls) : controls_(controls) {}

  Result<Outputs> Open();
  void DeliverUntilReadable(int descriptor);
  // Only what the pipes hold now: the command may have passed them to a process outside its tree.
  void DeliverRest();

 private:
  // Returns how many bytes it delivered, which is 0 if there are none.
  std::size_t Deliver(Stream stream);
  Fd& ReadEnd(Stream stream) { return read_ends_[std::to_underlying(stream)]; }

  const Controls& controls_;
  std::array<Fd, 2> read_ends_;
};

}  // namespace muster::process
