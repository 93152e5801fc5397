#include "cli/shell/manual.h"

#include <array>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

namespace muster::cli {
namespace {

struct Entry {
  std::string_view term;
  std::string_view meaning;
};

constexpr auto kDescription = std::to_array<std::string_view>({
    "A server stores jobs, decides whose turn it is and where each task fits, and has workers run "
    "them. `muster up` starts a server and one worker.",
    "A JOB is an id, or a name meaning your newest job of that name. Everything after -- reaches "
    "the command byte for byte, with no shell.",
    "A duration, D, needs a unit: 500ms, 90s, 1h30m, 7d. Quantities are written 0.5, 500m, 512Mi "
    "or 4G. Where a flag has a default, it is in parentheses.",
    "Stdout carries what was asked for. Remarks and progress go to stderr.",
});

constexpr auto kEnvironment = std::to_array<Entry>({
    {"MUSTER_HOME",
     "A server's data, and where clients look for it. By default "
     "$XDG_STATE_HOME/muster, or ~/.local/state/muster."},
    {"MUSTER_SERVER, MUSTER_TOKEN, MUSTER_PARTITION", "For --server, --token and --partition."},
    {"MUSTER_TLS_CA, MUSTER_TLS_CLIENT_CERT, MUSTER_TLS_CLIENT_KEY",
     "For --tls-ca, --tls-client-cert and --tls-client-key."},
    {"MUSTER_QUEUE", "For the --queue of run and submit."},
    {"NO_COLOR", "If it is not empty, nothing has colour."},
    {"TERM", "If it is dumb or not set, nothing has colour, and top prints one frame."},
    {"LC_ALL, LC_CTYPE, LANG", "Unless the locale is UTF-8, top draws in ASCII."},
});

constexpr auto kTaskEnvironment = std::to_array<Entry>({
    {"MUSTER_JOB, MUSTER_TASK, MUSTER_ATTEMPT", "Its job's id, its number, and its start, from 1."},
    {"MUSTER_LINE", "Its line of --each-line."},
    {"MUSTER_WORKER, MUSTER_VERSION", "Its worker's name and version."},
    {"CUDA_VISIBLE_DEVICES", "Its GPUs."},
    {"MUSTER_RANK, MUSTER_SIZE, MUSTER_PEERS, MASTER_ADDR, MASTER_PORT",
     "In a gang: its rank, from 0, the number of members, their hosts, and where rank 0 listens."},
});

constexpr auto kFiles = std::to_array<Entry>({
    {"$MUSTER_HOME/server.json",
     "The server's addresses and its administrator's token, for clients that are given none."},
    {"$MUSTER_HOME/muster.db", "The store, unless --store names another."},
    {"$MUSTER_HOME/blobs", "Tasks' output and files, unless --blobs names another place."},
});

constexpr auto kExitCodes = std::to_array<Entry>({
    {"0", "Done. For wait, every task succeeded."},
    {"1", "Failed or refused; or wait timed out."},
    {"2", "Wrong usage."},
    {"75", "No room now, in the queue or on the server's disk: try later."},
});

constexpr auto kExitCodesOfRun = std::to_array<Entry>({
    {"124", "--time ran out."},
    {"125", "Muster's own error; or the task was lost, or never started."},
    {"126, 127", "The command could not be run; could not be found."},
    {"128 + N", "Signal N ended the command, or made run cancel it."},
    {"130", "Someone else cancelled it."},
    {"137", "Out of memory."},
});

// Left alone, roff would typeset these as quotes, hyphens and accents that no shell takes.
std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{"\\", "\\e"},
                                                 {"-", "\\-"},
                                                 {"'", "\\(aq"},
                                                 {"\"", "\\(dq"},
                                                 {"`", "\\(ga"},
                                                 {"~", "\\(ti"},
                                                 {"^", "\\(ha"}});
}

// A line that began with a dot would be a request.
std::string Line(std::string_view text) {
  return fmt::format("{}{}\n", text.starts_with('.') ? "\\&" : "", Escaped(text));
}

std::string Bold(std::string_view text) { return fmt::format("\\fB{}\\fR", Escaped(text)); }
std::string Italic(std::string_view text) { return fmt::format("\\fI{}\\fR", Escaped(text)); }
std::string Paragraph(std::string_view text) { return ".PP\n" + Line(text); }

std::string Item(const std::string& term, std::string_view meaning) {
  return fmt::format(".TP\n{}\n{}", term, Line(meaning));
}

std::string List(std::span<const Entry> entries) {
  std::string text;
  for (const auto& [term, meaning] : entries) text += Item(Bold(term), meaning);
  return text;
}

std::string Parameters(const Command& command) {
  std::string text;
  for (const Command::Parameter& parameter : command.parameters) {
    std::string term = parameter.IsFlag() ? Bold(absl::StrJoin(parameter.Spellings(), ", "))
                                          : Italic(parameter.names);
    if (!parameter.value.empty()) term += " " + Italic(parameter.value);
    text += Item(term, parameter.help);
  }
  return text;
}

std::string Examples(const Command& command) {
  std::string text = ".PP\n.EX\n";
  for (const auto line : absl::StrSplit(command.examples, '\n')) {
    text += Line({line.data(), line.size()});
  }
  return text + ".EE\n";
}

std::string Synopsis(const std::string& path, const Command& command) {
  std::string text = Bold(path);
  if (!command.subcommands.empty()) text += " " + Italic("COMMAND");
  text += " [" + Italic("OPTIONS") + "]";
  for (const Command::Parameter& parameter : command.parameters) {
    if (parameter.IsFlag()) continue;
    const std::string label = Italic(parameter.names);
    text += parameter.is_required ? " " + label : " [" + label + "]";
  }
  if (command.words != nullptr) text += " " + Bold("--") + " " + Italic("CMD") + "...";
  return text + '\n';
}

std::string Describe(const std::string& parent, const Command& command) {
  const std::string path = parent + " " + command.name;
  std::string text =
      fmt::format(".SS \"{}\"\n{}{}{}{}", Escaped(path), Synopsis(path, command),
                  Paragraph(command.summary + '.'), Parameters(command), Examples(command));
  for (const Command& child : command.subcommands) text += Describe(path, child);
  return text;
}

std::string Commands(const Command& root) {
  std::string text;
  std::string_view heading;
  for (const Command& command : root.subcommands) {
    if (command.heading != heading) {
      heading = command.heading;
      text += fmt::format(".SH \"COMMANDS: {}\"\n", absl::AsciiStrToUpper(command.heading));
    }
    text += Describe(root.name, command);
  }
  return text;
}

}  // namespace

std::string ManualPage(const Command& root) {
  // It has no date, so that a build can be reproduced. No flag may be broken at a line's end.
  std::string page =
      ".TH MUSTER 1 \"\" \"Muster " MUSTER_VERSION "\" \"User Commands\"\n.nh\n.ad l\n";
  page += ".SH NAME\nmuster \\- run commands on a shared pool of machines\n";
  page += ".SH SYNOPSIS\n" + Synopsis(root.name, root);
  page += ".SH DESCRIPTION\n" + Line(root.summary);
  for (const std::string_view paragraph : kDescription) page += Paragraph(paragraph);
  page += ".SH OPTIONS\nEvery command takes these.\n" + Parameters(root);
  page += Item(Bold("-h, --help"), "Show the command's flags and examples");
  page += Commands(root);
  page += ".SH ENVIRONMENT\nA flag comes before its variable.\n" + List(kEnvironment);
  page += Paragraph("A task is given these:") + List(kTaskEnvironment);
  page += ".SH FILES\n" + List(kFiles);
  page += ".SH \"EXIT STATUS\"\n" + List(kExitCodes);
  page += Paragraph("`muster run` exits with its command's own code, 2 or 75, or one of these:");
  page += List(kExitCodesOfRun);
  return page + ".SH EXAMPLES\n" + Examples(root);
}

}  // namespace muster::cli
