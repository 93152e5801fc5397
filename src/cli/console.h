#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "base/result.h"

// Stdout carries what was asked for; Muster's own remarks go to stderr. All are thread-safe.
namespace muster::cli {

// These two write bytes as they are, at once.
Result<> Print(std::string_view bytes);
Result<> PrintToStderr(std::string_view bytes);
// Whether the error says that whoever read the output has left, as `head` does.
bool IsClosedPipe(const Error& error);

// "muster: TEXT" on stderr, with control characters other than newlines escaped.
void RemarkText(std::string_view text);
// The same, for what ends the command.
void RemarkOnError(std::string_view text);
// From now on each remark is an entry of the log, for a stderr that programs read.
void SendRemarksToLog();

template <typename... Args>
void Remark(fmt::format_string<Args...> format, Args&&... args) {
  RemarkText(fmt::format(format, std::forward<Args>(args)...));
}

bool StdoutIsTerminal();
bool StderrIsTerminal();

struct TerminalSize {
  std::size_t columns = 80;
  std::size_t rows = 24;
};
// The usual size, if it states none.
TerminalSize SizeOfTerminal(int fd);

// One line on the terminal, which the next replaces and a remark erases. Empty text erases it too.
// It uses no escape sequences, so any terminal will do.
void ShowStatus(std::string_view text);

}  // namespace muster::cli
