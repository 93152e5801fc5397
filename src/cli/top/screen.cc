#include "cli/top/screen.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <tuple>

#include "cli/console.h"
#include "cli/formats/exit_codes.h"
#include "cli/signals.h"

namespace muster::cli {
namespace {

// The alternate screen, with no cursor. Wrapping is off, in case a line comes out too wide.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";
constexpr std::string_view kEraseLine = "\x1b[K";
constexpr std::string_view kEraseBelow = "\x1b[J";

std::string GoToRow(std::size_t row) { return fmt::format("\x1b[{}H", row + 1); }

bool IsInBackground() {
  const pid_t foreground = ::tcgetpgrp(STDOUT_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

// A terminal that has gone counts too.
bool ReadsQuit() {
  std::array<char, 256> keys{};
  const ssize_t count = ::read(STDIN_FILENO, keys.data(), keys.size());
  return count <= 0 || std::string_view(keys.data(), count).contains('q');
}

}  // namespace

Screen::Screen()
    : signals_(OpenSignals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH})),
      wakeups_(::eventfd(0, EFD_CLOEXEC)) {}

Result<> Screen::Show(std::span<const std::string> lines) {
  if (IsInBackground()) return {};
  if (!usual_mode_) MUSTER_TRY(Take());
  // One write that replaces line after line does not flicker, as clearing first would.
  std::string text;
  for (std::size_t row = 0; row < lines.size(); ++row) {
    text += fmt::format("{}{}{}", GoToRow(row), kEraseLine, lines[row]);
  }
  if (lines.size() < SizeOfTerminal(STDOUT_FILENO).rows) {
    text += fmt::format("{}{}", GoToRow(lines.size()), kEraseBelow);
  }
  return Print(text);
}

Result<std::optional<int>> Screen::Wait() {
  if (!signals_ || !wakeups_) return FailErrno("watch the terminal");
  const bool reads_keys = usual_mode_ && ::isatty(STDIN_FILENO) == 1;
  std::array<pollfd, 3> sources = {{{.fd = signals_.get(), .events = POLLIN},
                                    {.fd = reads_keys ? STDIN_FILENO : -1, .events = POLLIN},
                                    {.fd = wakeups_.get(), .events = POLLIN}}};
  if (::poll(sources.data(), sources.size(), -1) < 0 && errno != EINTR) {
    return FailErrno("watch the terminal");
  }
  const auto& [signals, keys, wakeups] = sources;
  if (signals.revents != 0) return OnSignal();
  if (keys.revents != 0 && ReadsQuit()) return kExitDone;
  if (eventfd_t count = 0; wakeups.revents != 0) ::eventfd_read(wakeups_.get(), &count);
  return std::nullopt;
}

void Screen::Wake() const { ::eventfd_write(wakeups_.get(), 1); }

Result<> Screen::Take() {
  termios mode{};
  if (::tcgetattr(STDOUT_FILENO, &mode) != 0) return FailErrno("read the terminal's mode");
  usual_mode_ = mode;
  mode.c_lflag &= ~(ICANON | ECHO);
  mode.c_cc[VMIN] = 1;
  mode.c_cc[VTIME] = 0;
  if (::tcsetattr(STDOUT_FILENO, TCSANOW, &mode) != 0) return FailErrno("set the terminal's mode");
  return Print(kEnter);
}

void Screen::GiveBack() {
  // After a SIGSTOP the shell has taken the terminal, and set it as it likes.
  if (usual_mode_ && !IsInBackground()) {
    std::ignore = Print(kLeave);
    ::tcsetattr(STDOUT_FILENO, TCSANOW, &*usual_mode_);
  }
  usual_mode_.reset();
}

std::optional<int> Screen::OnSignal() {
  signalfd_siginfo received{};
  if (::read(signals_.get(), &received, sizeof received) < 0) return std::nullopt;
  const int signal = static_cast<int>(received.ssi_signo);
  if (signal == SIGWINCH) return std::nullopt;
  GiveBack();  // The next Show takes it afresh, whatever was done to it meanwhile.
  if (signal == SIGTSTP) RaiseUnblocked(SIGTSTP);
  if (signal == SIGTSTP || signal == SIGCONT) return std::nullopt;
  return ExitCodeForSignal(signal);
}

}  // namespace muster::cli
