#pragma once

#include <termios.h>

#include <optional>
#include <span>
#include <string>

#include "base/file.h"
#include "base/result.h"

namespace muster::cli {

// The whole terminal, from the first Show until it is destroyed. It gives the terminal back as it
// was, also while the process is suspended or in the background.
class Screen {
 public:
  // It blocks the signals that it handles, so make it before any thread.
  Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;
  ~Screen() { GiveBack(); }

  Result<> Show(std::span<const std::string> lines);
  // Waits until it is time to draw again, or to leave: then it returns the exit code.
  Result<std::optional<int>> Wait();
  // Ends a Wait, from any thread.
  void Wake() const;

 private:
  Result<> Take();
  void GiveBack();
  std::optional<int> OnSignal();

  Fd signals_;
  Fd wakeups_;
  std::optional<termios> usual_mode_;  // Set while it has the terminal.
};

}  // namespace muster::cli
