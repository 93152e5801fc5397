#include "cli/typos.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "cli/formats/values.h"

namespace muster::cli {
namespace {

using Names = std::vector<std::string>;

// What other tools call them. Each is suggested only where its meaning exists.
constexpr auto kHabits = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"ls", "jobs"},       {"ps", "jobs"},          {"list", "jobs"},        {"status", "top"},
    {"ls", "list"},       {"ls", "tree"},          {"list", "tree"},        {"list", "status"},
    {"kill", "cancel"},   {"stop", "cancel"},      {"rm", "cancel"},        {"rm", "delete"},
    {"rm", "revoke"},     {"delete", "revoke"},    {"exec", "run"},         {"explain", "why"},
    {"nodes", "workers"}, {"dashboard", "ui"},     {"web", "ui"},           {"history", "events"},
    {"rollback", "undo"}, {"--status", "--state"}, {"--watch", "--follow"}, {"--ram", "--mem"},
    {"--cores", "--cpu"},
});

std::string OneOf(Names names) {
  if (names.size() < 2) return absl::StrJoin(names, "");
  const std::string last = std::move(names.back());
  names.pop_back();
  return fmt::format("{} or {}", absl::StrJoin(names, ", "), last);
}

std::string DidYouMean(Names guesses) {
  for (std::string& guess : guesses) guess = fmt::format("'{}'", guess);
  return fmt::format("did you mean {}?", OneOf(std::move(guesses)));
}

Names NamesIn(const Command& group) {
  Names names;
  for (const Command& child : group.subcommands) names.push_back(child.name);
  return names;
}

std::optional<std::string> ByHabit(std::string_view typed, const Names& choices) {
  for (const auto& [habit, meaning] : kHabits) {
    if (typed == habit && std::ranges::count(choices, meaning) > 0) return std::string(meaning);
  }
  return std::nullopt;
}

std::optional<std::string> Guess(const std::string& typed, const Names& choices) {
  const std::string word = absl::AsciiStrToLower(typed);
  const std::optional<std::string> habit = ByHabit(word, choices);
  return habit ? habit : Suggest(word, choices);
}

// "queue apply" and "fleet apply", for "apply".
Names PathsTo(const Command& group, std::string_view name) {
  Names paths;
  for (const Command& child : group.subcommands) {
    if (child.Find(name) != nullptr) paths.push_back(fmt::format("{} {}", child.name, name));
  }
  return paths;
}

// A word that is spelled right, but lacks its group, is likelier than a typo.
Names GuessCommands(const Command& group, const std::string& word) {
  const Names own = NamesIn(group);
  Names guesses = PathsTo(group, word);
  if (const auto habit = ByHabit(word, own)) guesses.insert(guesses.begin(), *habit);
  if (!guesses.empty()) return guesses;
  if (const auto guess = Guess(word, own)) return {*guess};
  for (const Command& child : group.subcommands) {
    if (const auto guess = Suggest(word, NamesIn(child)))
      guesses.push_back(child.name + " " + *guess);
  }
  return guesses;
}

std::string ExplainFlag(const Command& root, const Command& command, const std::string& flag) {
  if (command.FindFlag(flag) != nullptr) {
    return fmt::format("'{}' goes after the command, {}", flag, command.name);
  }
  // The dashes would make any two short flags look alike.
  Names stems = {"help"};
  Names names;
  for (const Command* owner : {&command, &root}) {
    for (const Command::Parameter& parameter : owner->parameters) {
      if (!parameter.IsFlag()) continue;
      stems.push_back(names.emplace_back(parameter.Spellings().back()).substr(2));
    }
  }
  std::optional<std::string> guess = ByHabit(flag, names);
  const std::string stem = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  if (const auto near = Suggest(absl::AsciiStrToLower(stem), stems); near && !guess) {
    guess = "--" + *near;
  }
  return fmt::format("unknown flag '{}'{}", flag, guess ? ": " + DidYouMean({*guess}) : "");
}

std::string ExplainArgument(const Command& root, const Command& command, const std::string& word) {
  std::string mistake = fmt::format("unexpected argument '{}'", word);
  if (command.words != nullptr) return mistake + ": the command to run goes after --";
  if (command.FindFlag("--" + word) != nullptr) return mistake + ": " + DidYouMean({"--" + word});
  if (root.Find(command.name + 's') != nullptr && (word == "list" || word == "ls")) {
    return mistake + ": " + DidYouMean({fmt::format("{} {}s", root.name, command.name)});
  }
  return mistake;
}

}  // namespace

std::string ExplainStray(const Command& root, const Command& command, const std::string& word) {
  if (word.starts_with('-')) return ExplainFlag(root, command, word.substr(0, word.find('=')));
  if (command.subcommands.empty()) return ExplainArgument(root, command, word);
  const std::string mistake = fmt::format("unknown command '{}'", word);
  if (const Names guesses = GuessCommands(command, word); !guesses.empty()) {
    return mistake + ": " + DidYouMean(guesses);
  }
  return &command == &root ? mistake : mistake + ": write " + ListCommands(command);
}

std::string GuessChoice(const Command::Parameter& parameter, std::string_view typed) {
  const std::optional<std::string> guess = Guess(std::string(typed), parameter.Choices());
  return guess ? "; " + DidYouMean({*guess}) : "";
}

std::string ListCommands(const Command& group) { return OneOf(NamesIn(group)); }

}  // namespace muster::cli
