#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"

namespace muster::cli {

struct Context;

// Takes the text of one flag or argument. Its error is the user's wrong usage.
using Setter = std::function<Result<>(std::string_view)>;

// A command, or a group of them, as plain data: what it accepts and what it does.
struct Command {
  struct Parameter {
    std::string names;  // "-n,--name" for a flag; "JOB" for an argument.
    // What the help calls a flag's value. Empty for a switch. Shells complete a value by this, or
    // by an argument's name: FILE, DIR, JOB, WORKER and the like, or choices such as "queue|user".
    std::string value;
    std::string help;
    Setter set;  // Called for each use, in order.
    bool is_required = false;

    [[nodiscard]] bool IsFlag() const { return names.starts_with('-'); }
    // "-n", then "--name".
    [[nodiscard]] std::vector<std::string> Spellings() const;
    // Empty unless its values are a fixed few.
    [[nodiscard]] std::vector<std::string> Choices() const;
  };

  std::string name;
  std::string summary;
  std::string examples;
  std::string heading;  // Under which its parent's help lists it.
  std::vector<Parameter> parameters;
  // Receives what follows "--". Null if the command takes nothing there.
  std::vector<std::string>* words = nullptr;
  // Run once every parameter is set, for the rules that involve several.
  std::vector<std::function<Result<>()>> checks;
  // Returns the exit code. A group has none.
  std::function<Result<int>(const Context&)> action;
  int exit_code_on_error = 1;
  std::list<Command> subcommands;

  Command& Add(Command subcommand) { return subcommands.emplace_back(std::move(subcommand)); }
  // Each is null if it has none of that name.
  [[nodiscard]] const Command* Find(std::string_view subcommand) const;
  [[nodiscard]] const Parameter* FindFlag(std::string_view spelling) const;

  // Sets the action, and returns the arguments that it will get, for parameters to fill in.
  template <typename Arguments>
  Arguments& Runs(Result<int> (*run)(const Context&, const Arguments&)) {
    auto arguments = std::make_shared<Arguments>();
    action = [run, arguments](const Context& context) { return run(context, *arguments); };
    return *arguments;
  }

  void Argument(std::string label, std::string help, Setter set);
  void OptionalArgument(std::string label, std::string help, Setter set);
  void Option(std::string names, std::string value, std::string help, Setter set);
  void Switch(std::string names, std::string help, std::function<void()> turn_on);
  void Switch(std::string names, std::string help, bool& on);
};

// A setter that parses the text and hands the value to `store`.
template <typename Parse, typename Store>
Setter Parsed(Parse parse, const Store& store) {
  return [parse, store](std::string_view text) -> Result<> {
    MUSTER_ASSIGN(auto value, parse(text));
    store(std::move(value));
    return {};
  };
}

template <typename T, typename Parse>
Setter Into(T& variable, Parse parse) {
  return Parsed(parse, [&variable](auto value) { variable = std::move(value); });
}

template <typename Message, typename T, typename Parse>
Setter Into(Message& message, void (Message::*set)(T), Parse parse) {
  return Parsed(parse, [&message, set](T value) { (message.*set)(value); });
}

// For a parser of pairs.
template <typename Map, typename Parse>
Setter IntoMap(Map& map, Parse parse) {
  return Parsed(parse, [&map](const auto& pair) { map[pair.first] = pair.second; });
}

}  // namespace muster::cli
