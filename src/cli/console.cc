#include "cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <mutex>
#include <ranges>
#include <tuple>

#include "base/log.h"
#include "cli/formats/colour.h"
#include "client/text.h"

namespace muster::cli {
namespace {

constexpr std::string_view kClosedPipe = "the output was closed";

std::atomic<bool> remarks_go_to_log = false;

struct StatusLine {
  std::mutex mutex;
  std::size_t width = 0;
};

StatusLine& TheStatusLine() {
  static StatusLine line;
  return line;
}

Result<> Write(std::FILE* stream, std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stream) == bytes.size() &&
      std::fflush(stream) == 0) {
    return {};
  }
  if (errno == EPIPE) return Fail(Code::kCancelled, std::string(kClosedPipe));
  // Not kExhausted, even on a full disk: that would ask for the whole command to be repeated.
  return Fail(Code::kInternal, FailErrno("write the output").error().message);
}

// Replaces the status line by `text`, of which the last `status_width` bytes are a new one.
void Overwrite(std::string_view text, std::size_t status_width) {
  StatusLine& line = TheStatusLine();
  const std::scoped_lock lock(line.mutex);
  const std::string erase = line.width > 0 ? fmt::format("\r{:{}}\r", "", line.width) : "";
  line.width = status_width;
  // A remark that cannot be written has nowhere to be reported.
  std::ignore = Write(stderr, erase + std::string(text));
}

void Tell(Level level, std::string_view text) {
  if (remarks_go_to_log) {
    LogLine(level, text);
    return;
  }
  const bool is_red = level == Level::kWarning && ShowsColour(STDERR_FILENO);
  std::string remark = Paint("muster:", is_red ? Colour::kRed : Colour::kNone) + ' ';
  for (const auto line : std::views::split(text, '\n')) {
    remark += Printable({line.begin(), line.end()}) + '\n';
  }
  Overwrite(remark, 0);
}

}  // namespace

Result<> Print(std::string_view bytes) { return Write(stdout, bytes); }
Result<> PrintToStderr(std::string_view bytes) { return Write(stderr, bytes); }
bool IsClosedPipe(const Error& error) { return error.message == kClosedPipe; }

void RemarkText(std::string_view text) { Tell(Level::kInfo, text); }
void RemarkOnError(std::string_view text) { Tell(Level::kWarning, text); }
void SendRemarksToLog() { remarks_go_to_log = true; }

bool StdoutIsTerminal() { return ::isatty(STDOUT_FILENO) == 1; }
bool StderrIsTerminal() { return ::isatty(STDERR_FILENO) == 1; }

TerminalSize SizeOfTerminal(int fd) {
  winsize size{};
  if (::ioctl(fd, TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0) return {};
  return {.columns = size.ws_col, .rows = size.ws_row};
}

void ShowStatus(std::string_view text) {
  // A line that wrapped could not be erased.
  text = text.substr(0, SizeOfTerminal(STDERR_FILENO).columns - 1);
  Overwrite(text, text.size());
}

}  // namespace muster::cli
