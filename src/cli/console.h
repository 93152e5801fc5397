#pragma once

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

template <typename... Args>
void Remark(fmt::format_string<Args...> format, Args&&... args) {
  RemarkText(fmt::format(format, std::forward<Args>(args)...));
}

bool StdoutIsTerminal();
bool StderrIsTerminal();

// One line on the terminal, which the next replaces and a remark erases. Empty text erases it too.
// It uses no escape sequences, and nor does anything else that Muster prints.
void ShowStatus(std::string_view text);

}  // namespace muster::cli
