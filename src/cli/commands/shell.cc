// help, manual and completion: the commands that describe the others.

#include <variant>

#include "cli/command_line.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/context.h"
#include "cli/formats/values.h"
#include "cli/shell/manual.h"
#include "cli/shell/scripts.h"

namespace muster::cli {
namespace {

Result<int> PrintText(const Context& context, std::string_view field, const std::string& text) {
  MUSTER_TRY(Print(context.json ? Json::Object({{field, text}}).Line() : text));
  return kExitDone;
}

Result<int> ShowHelp(const Context& context, const std::vector<std::string>& path) {
  std::vector<std::string> arguments = path;
  arguments.emplace_back("--help");
  MUSTER_ASSIGN(const auto parsed, ParseCommandLine(*context.root, arguments));
  const Help* help = std::get_if<Help>(&parsed);
  if (help == nullptr) return Fail(Code::kInvalid, "give the name of a command");
  return PrintText(context, "help", help->text);
}

Command ScriptCommand(const char* shell, std::string_view script, const char* examples) {
  return {.name = shell,
          .summary = fmt::format("Print the script for {}", shell),
          .examples = examples,
          .action = [script](const Context& context) {
            return PrintText(context, "script", std::string(script));
          }};
}

}  // namespace

Command HelpCommand() {
  Command command{.name = "help",
                  .summary = "Show a command's flags and examples, as --help does",
                  .examples = R"(muster help submit
muster help queue apply)",
                  .exit_code_on_error = kExitUsage};
  std::vector<std::string>& path = command.Runs(ShowHelp);
  const Setter add = Parsed(ParseName, [&](const std::string& name) { path.push_back(name); });
  command.OptionalArgument("COMMAND", "Without it, the list of commands", add);
  command.OptionalArgument("SUBCOMMAND", "One of that command's own", add);
  return command;
}

Command ManualCommand() {
  return {.name = "manual",
          .summary = "Print the manual page, muster(1), in roff",
          .examples = R"(muster manual | man -l -
muster manual > ~/.local/share/man/man1/muster.1)",
          .action = [](const Context& context) {
            return PrintText(context, "manual", ManualPage(*context.root));
          }};
}

Command CompletionCommand() {
  Command group{.name = "completion",
                .summary = "Print a script with which a shell completes commands, flags and names",
                .examples = R"(source <(muster completion bash)     in ~/.bashrc
source <(muster completion zsh)      in ~/.zshrc, after compinit
muster completion fish | source      in ~/.config/fish/config.fish)"};
  group.Add(
      ScriptCommand("bash", kBashScript,
                    "muster completion bash > ~/.local/share/bash-completion/completions/muster"));
  group.Add(ScriptCommand("zsh", kZshScript, R"(muster completion zsh > "$fpath[1]/_muster")"));
  group.Add(ScriptCommand("fish", kFishScript,
                          "muster completion fish > ~/.config/fish/completions/muster.fish"));
  return group;
}

}  // namespace muster::cli
