#include "cli/command.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "cli/formats/states.h"

namespace muster::cli {

std::vector<std::string> Command::Parameter::Spellings() const {
  return absl::StrSplit(names, ',');
}

std::vector<std::string> Command::Parameter::Choices() const {
  if (value == "STATE") return StateNames();
  if (value.empty() || std::ranges::any_of(value, absl::ascii_isupper)) return {};
  return absl::StrSplit(value, '|');
}

const Command* Command::Find(std::string_view subcommand) const {
  const auto found = std::ranges::find(subcommands, subcommand, &Command::name);
  return found == subcommands.end() ? nullptr : &*found;
}

const Command::Parameter* Command::FindFlag(std::string_view spelling) const {
  const auto found = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
    return parameter.IsFlag() && std::ranges::count(parameter.Spellings(), spelling) > 0;
  });
  return found == parameters.end() ? nullptr : &*found;
}

void Command::Argument(std::string label, std::string help, Setter set) {
  OptionalArgument(std::move(label), std::move(help), std::move(set));
  parameters.back().is_required = true;
}

void Command::OptionalArgument(std::string label, std::string help, Setter set) {
  parameters.push_back({.names = std::move(label), .help = std::move(help), .set = std::move(set)});
}

void Command::Option(std::string names, std::string value, std::string help, Setter set) {
  parameters.push_back({.names = std::move(names),
                        .value = std::move(value),
                        .help = std::move(help),
                        .set = std::move(set)});
}

void Command::Switch(std::string names, std::string help, std::function<void()> turn_on) {
  Option(std::move(names), "", std::move(help),
         [turn_on = std::move(turn_on)](std::string_view) -> Result<> {
           turn_on();
           return {};
         });
}

void Command::Switch(std::string names, std::string help, bool& on) {
  Switch(std::move(names), std::move(help), [&on] { on = true; });
}

}  // namespace muster::cli
