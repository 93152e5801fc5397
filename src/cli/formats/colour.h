#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// Colour, and whether a stream may have any.
namespace muster::cli {

enum class Colour : std::uint8_t { kNone, kBold, kFaint, kRed, kGreen, kYellow, kCyan };

// There is none until this is called, as it is for a command without --json.
void AllowColour();
// Whether it is a terminal that obeys escape sequences.
bool IsCapableTerminal(int fd);
// Also heeds NO_COLOR.
bool ShowsColour(int fd);

// The text must be printable already.
std::string Paint(std::string_view text, Colour colour);
// For the state of a job, a task or a worker, or the status of a version.
Colour ColourOfState(std::string_view state);

}  // namespace muster::cli
