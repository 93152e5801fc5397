#include "cli/command.h"

namespace muster::cli {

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
