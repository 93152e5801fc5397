#include "cli/command_line.h"

#include <algorithm>
#include <map>
#include <optional>

#include <CLI/CLI.hpp>
#include <absl/strings/str_replace.h>

#include "cli/typos.h"

namespace muster::cli {
namespace {

constexpr std::size_t kHelpColumn = 28;
constexpr const char* kCommonHeading = "Options of every command";

class HelpFormatter : public CLI::Formatter {
 public:
  explicit HelpFormatter(const Command& command) : takes_words_(command.words != nullptr) {
    column_width(kHelpColumn);
    label("SUBCOMMAND", "COMMAND");
    label("Positionals", "Arguments");
  }

  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string line = Formatter::make_usage(app, std::move(name));
    return takes_words_ ? line.insert(line.size() - 1, " -- CMD...") : line;
  }

  // Every flag may be repeated, so CLI11's note of that on each would be noise.
  std::string make_option_opts(const CLI::Option* option) const override {
    return " " + option->get_type_name();
  }

 private:
  bool takes_words_;
};

// CLI11 splits the words and writes the help. The values are left to the setters.
class Parser {
 public:
  Parser(const Command& root, std::span<const std::string> arguments)
      : root_(root), arguments_(arguments), app_(root.summary, root.name) {
    Mirror(root, app_);
  }

  Result<std::variant<const Command*, Help>> Parse() {
    // CLI11 would reinterpret some words, such as "[a,b]", even after "--".
    const auto cut = std::ranges::find(arguments_, "--");
    try {
      app_.parse(std::vector(std::make_reverse_iterator(cut), arguments_.rend()));
    } catch (const CLI::CallForHelp&) {
      // The help of a group would hide that its command was misspelled.
      if (const auto stray = Stray(); stray && !Chosen().action) return Usage(*stray);
      return Help{app_.help()};
    } catch (const CLI::RequiredError& error) {
      return Usage(Stray().value_or(error.what()));
    } catch (const CLI::ParseError& error) {
      return Usage(error.what());
    }
    const Command& command = Chosen();
    const auto words = std::span(cut, arguments_.end()).subspan(cut == arguments_.end() ? 0 : 1);
    if (const Result<> applied = Apply(command, words); !applied) {
      return Usage(applied.error().message);
    }
    return &command;
  }

 private:
  void Mirror(const Command& command, CLI::App& app) {
    commands_[&app] = &command;
    app.formatter(std::make_shared<HelpFormatter>(command));
    app.set_help_flag();
    app.allow_extras()->require_subcommand(0, 1)->footer(Examples(command));
    if (&command != &root_) {
      for (const Command::Parameter& own : command.parameters) AddParameter(own, app);
    }
    for (const Command::Parameter& common : root_.parameters) {
      AddParameter(common, app)->group(kCommonHeading);
    }
    app.set_help_flag("-h,--help", "Show this help")->group(kCommonHeading);
    for (const Command& child : command.subcommands) {
      CLI::App* child_app = app.add_subcommand(child.name, child.summary);
      child_app->group(child.heading.empty() ? "Commands" : child.heading);
      // Every start would pay for the flags of commands that cannot have been chosen.
      if (std::ranges::count(arguments_, child.name) > 0) Mirror(child, *child_app);
    }
  }

  CLI::Option* AddParameter(const Command::Parameter& parameter, CLI::App& app) {
    CLI::Option* option = nullptr;
    if (!parameter.IsFlag()) {
      option = app.add_option(parameter.names, CLI::callback_t(), parameter.help);
    } else if (parameter.value.empty()) {
      option = app.add_flag(parameter.names, parameter.help)->disable_flag_override();
    } else {
      option = app.add_option(parameter.names, CLI::callback_t(), parameter.help)->take_all();
    }
    options_.emplace_back(option->type_name(parameter.value), &parameter);
    return option->required(parameter.is_required);
  }

  static std::string Examples(const Command& command) {
    return "Examples:\n  " + absl::StrReplaceAll(command.examples, {{"\n", "\n  "}});
  }

  [[nodiscard]] const CLI::App& ChosenApp() const {
    const CLI::App* app = &app_;
    while (!app->get_subcommands().empty()) app = app->get_subcommands().front();
    return *app;
  }

  [[nodiscard]] const Command& Chosen() const { return *commands_.at(&ChosenApp()); }

  // What is wrong with the first word that found no place, if any.
  [[nodiscard]] std::optional<std::string> Stray() const {
    const std::vector<std::string> extras = app_.remaining(/*recurse=*/true);
    if (extras.empty()) return std::nullopt;
    const bool precedes_command = !app_.remaining().empty() && !extras.front().starts_with('-');
    return ExplainStray(root_, precedes_command ? root_ : Chosen(), extras.front());
  }

  [[nodiscard]] std::unexpected<Error> Usage(std::string_view mistake) const {
    std::string invocation = "--help";
    for (const CLI::App* app = &ChosenApp(); app != nullptr; app = app->get_parent()) {
      invocation = fmt::format("{} {}", app->get_name(), invocation);
    }
    return Fail(Code::kInvalid, "{}\nSee `{}`.", mistake, invocation);
  }

  Result<> Apply(const Command& command, std::span<const std::string> words) {
    if (const auto stray = Stray()) return Fail(Code::kInvalid, *stray);
    if (command.words != nullptr) {
      command.words->assign(words.begin(), words.end());
    } else if (!words.empty()) {
      return Fail(Code::kInvalid, "{} takes nothing after --", command.name);
    }
    for (const auto& [option, parameter] : options_) {
      for (const std::string& text : option->results()) {
        if (const Result<> set = parameter->set(text); !set) {
          return Fail(Code::kInvalid, "{}: {}{}", option->get_name(), set.error().message,
                      GuessChoice(*parameter, text));
        }
      }
    }
    if (&command == &root_) return Fail(Code::kInvalid, "a command is required");
    if (!command.action)
      return Fail(Code::kInvalid, "a command is required: {}", ListCommands(command));
    for (const auto& check : command.checks) MUSTER_TRY(check());
    return {};
  }

  const Command& root_;
  const std::span<const std::string> arguments_;
  CLI::App app_;
  std::map<const CLI::App*, const Command*> commands_;
  std::vector<std::pair<const CLI::Option*, const Command::Parameter*>> options_;
};

}  // namespace

Result<std::variant<const Command*, Help>> ParseCommandLine(
    const Command& root, std::span<const std::string> arguments) {
  return Parser(root, arguments).Parse();
}

}  // namespace muster::cli
