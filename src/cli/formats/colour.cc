#include "cli/formats/colour.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include <fmt/core.h>

namespace muster::cli {
namespace {

std::atomic<bool> is_allowed = false;

// Only the basic colours, which follow the terminal's own theme.
int CodeOf(Colour colour) {
  switch (colour) {
    case Colour::kBold: return 1;
    case Colour::kFaint: return 2;
    case Colour::kRed: return 31;
    case Colour::kGreen: return 32;
    case Colour::kYellow: return 33;
    case Colour::kCyan: return 36;
    case Colour::kNone: break;
  }
  return 0;
}

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

void AllowColour() { is_allowed = true; }

bool IsCapableTerminal(int fd) {
  const std::string_view terminal = Variable("TERM");
  return !terminal.empty() && terminal != "dumb" && ::isatty(fd) == 1;
}

bool ShowsColour(int fd) {
  return is_allowed && Variable("NO_COLOR").empty() && IsCapableTerminal(fd);
}

std::string Paint(std::string_view text, Colour colour) {
  if (colour == Colour::kNone || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[m", CodeOf(colour), text);
}

Colour ColourOfState(std::string_view state) {
  if (state == "failed" || state == "lost") return Colour::kRed;
  if (state == "succeeded" || state == "current") return Colour::kGreen;
  if (state == "running" || state == "busy" || state == "ramping") return Colour::kCyan;
  if (state == "cancelled" || state == "draining" || state == "disabled") return Colour::kYellow;
  return Colour::kNone;
}

}  // namespace muster::cli
