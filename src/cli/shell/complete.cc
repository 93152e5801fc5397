#include "cli/shell/complete.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <vector>

#include "cli/command.h"
#include "cli/shell/live_names.h"
#include "client/text.h"

namespace muster::cli {
namespace {

using Parameter = Command::Parameter;

// How far the finished words have got.
struct Position {
  const Command* command = nullptr;
  std::vector<std::string> arguments;
  const Parameter* open_flag = nullptr;  // It awaits its value.
  bool is_lost = false;                  // In a command that does not exist.
};

const Parameter* FindFlag(const Command& root, const Command& command, std::string_view name) {
  const Parameter* own = command.FindFlag(name);
  return own != nullptr ? own : root.FindFlag(name);
}

// The shell has expanded nothing yet.
std::string WithHome(const std::string& value) {
  const char* home = std::getenv("HOME");
  return home != nullptr && value.starts_with("~/") ? home + value.substr(1) : value;
}

Position Follow(const Command& root, std::span<const std::string> words) {
  Position at{.command = &root};
  const auto close_flag = [&](const std::string& value) {
    // Only the root's flags say where the server is.
    if (root.FindFlag(at.open_flag->Spellings().back()) == at.open_flag) {
      std::ignore = at.open_flag->set(WithHome(value));
    }
    at.open_flag = nullptr;
  };
  for (const std::string& word : words) {
    if (at.open_flag != nullptr) {
      close_flag(word);
    } else if (word.starts_with('-') && word != "-") {
      const std::size_t equals = word.find('=');
      const Parameter* flag = FindFlag(root, *at.command, word.substr(0, equals));
      if (flag == nullptr || flag->value.empty()) continue;
      at.open_flag = flag;
      if (equals != std::string::npos) close_flag(word.substr(equals + 1));
    } else if (at.command->subcommands.empty()) {
      at.arguments.push_back(word);
    } else if (const Command* child = at.command->Find(word)) {
      at.command = child;
    } else {
      at.is_lost = true;
    }
  }
  return at;
}

std::vector<Offer> CommandsOf(const Command* group) {
  std::vector<Offer> offers;
  if (group == nullptr) return offers;
  for (const Command& child : group->subcommands) offers.push_back({child.name, child.summary});
  return offers;
}

std::vector<Offer> FlagsOf(const Command& root, const Command& command) {
  std::vector<Offer> offers;
  const auto add = [&](const Command& owner) {
    for (const Parameter& flag : owner.parameters) {
      if (!flag.IsFlag()) continue;
      for (const std::string& name : flag.Spellings()) offers.push_back({name, flag.help});
    }
  };
  if (&command != &root) add(command);
  add(root);
  offers.push_back({"--help", "Show the help"});
  if (command.words != nullptr) offers.push_back({"--", "The command to run follows"});
  return offers;
}

const Parameter* NextArgument(const Position& at) {
  std::size_t given = at.arguments.size();
  for (const Parameter& parameter : at.command->parameters) {
    if (!parameter.IsFlag() && given-- == 0) return &parameter;
  }
  return nullptr;
}

// `lead` is what comes before the value in its word, such as "--queue=".
std::string Words(const std::vector<Offer>& offers, std::string_view typed,
                  std::string_view lead = "") {
  std::string answer = "words\n";
  for (const auto& [word, description] : offers) {
    // A name with a control character cannot be typed, and must not be shown.
    if (word.empty() || !word.starts_with(typed) || Printable(word) != word) continue;
    answer += fmt::format("{}{}{}{}\n", lead, word, description.empty() ? "" : "\t",
                          Printable(description));
  }
  return answer;
}

// What the help calls a value says what it may be.
std::string Values(const Context& context, const Position& at, const Parameter& parameter,
                   std::string_view typed, std::string_view lead = "") {
  const std::string& label = parameter.IsFlag() ? parameter.value : parameter.names;
  if (label == "FILE" || label == "PATH") return "files\n";
  if (label.starts_with("DIR")) return "directories\n";
  const std::string first = at.arguments.empty() ? "" : at.arguments.front();
  if (label == "COMMAND") return Words(CommandsOf(context.root), typed);
  if (label == "SUBCOMMAND") return Words(CommandsOf(context.root->Find(first)), typed);
  std::vector<Offer> offers =
      LiveNames(context.endpoint, {.label = label, .typed = typed, .first_argument = first});
  for (const std::string& choice : parameter.Choices()) offers.push_back({.word = choice});
  return Words(offers, typed, lead);
}

}  // namespace

std::string Complete(const Context& context, std::span<const std::string> words) {
  const Command& root = *context.root;
  const std::string_view typed = words.empty() ? std::string_view() : words.back();
  const auto finished = words.first(words.size() - (words.empty() ? 0 : 1));
  const auto cut = std::ranges::find(finished, "--");
  const Position at = Follow(root, {finished.begin(), cut});
  if (at.is_lost) return Words({}, typed);
  if (cut != finished.end()) return at.command->words != nullptr ? "command\n" : Words({}, typed);
  if (at.open_flag != nullptr) return Values(context, at, *at.open_flag, typed);
  if (const std::size_t equals = typed.find('='); typed.starts_with("--") && equals != typed.npos) {
    const Parameter* flag = FindFlag(root, *at.command, typed.substr(0, equals));
    if (flag == nullptr) return Words({}, typed);
    return Values(context, at, *flag, typed.substr(equals + 1), typed.substr(0, equals + 1));
  }
  if (!typed.starts_with('-')) {
    if (!at.command->subcommands.empty()) return Words(CommandsOf(at.command), typed);
    if (const Parameter* next = NextArgument(at)) return Values(context, at, *next, typed);
  }
  return Words(FlagsOf(root, *at.command), typed);
}

}  // namespace muster::cli
