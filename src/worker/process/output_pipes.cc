#include "worker/process/output_pipes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>

#include "base/limits.h"

namespace muster::process {

Result<Outputs> OutputPipes::Open() {
  const auto open = [this](Stream stream) -> Result<Fd> {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return FailErrno("create a pipe");
    ReadEnd(stream) = Fd(ends[0]);
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
    return Fd(ends[1]);
  };
  Outputs write_ends;
  MUSTER_ASSIGN(write_ends.out, open(Stream::kStdout));
  MUSTER_ASSIGN(write_ends.err, open(Stream::kStderr));
  return write_ends;
}

void OutputPipes::DeliverUntilReadable(int descriptor) {
  while (true) {
    std::array<pollfd, 3> sources = {{{.fd = ReadEnd(Stream::kStdout).get(), .events = POLLIN},
                                      {.fd = ReadEnd(Stream::kStderr).get(), .events = POLLIN},
                                      {.fd = descriptor, .events = POLLIN}}};
    if (::poll(sources.data(), sources.size(), -1) < 0) continue;
    if (sources[2].revents != 0) return;
    if (sources[0].revents != 0) Deliver(Stream::kStdout);
    if (sources[1].revents != 0) Deliver(Stream::kStderr);
  }
}

void OutputPipes::DeliverRest() {
  for (const Stream stream : {Stream::kStdout, Stream::kStderr}) {
    int held = 0;
    ::ioctl(ReadEnd(stream).get(), FIONREAD, &held);
    while (held > 0) {
      const std::size_t count = Deliver(stream);
      if (count == 0) break;
      held -= static_cast<int>(count);
    }
  }
}

std::size_t OutputPipes::Deliver(Stream stream) {
  std::array<char, 64 * kKiB> buffer;
  const ssize_t count = ::read(ReadEnd(stream).get(), buffer.data(), buffer.size());
  if (count == 0) ReadEnd(stream) = Fd();
  if (count <= 0) return 0;
  if (controls_.on_output) controls_.on_output(stream, std::string_view(buffer.data(), count));
  return count;
}

}  // namespace muster::process
