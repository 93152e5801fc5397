#include "cli/job_file.h"

#include <algorithm>
#include <array>
#include <map>
#include <memory>
#include <ranges>

#include <absl/strings/str_join.h>

#include "cli/console.h"
#include "cli/input.h"
#include "config/bounds.h"
#include "config/job_file.h"

namespace muster::cli {
namespace {

using Section = config::JobFile::Section;

// The rest concern the whole job.
constexpr auto kMemberKeys =
    std::to_array<std::string_view>({"cpu", "mem", "gpu", "resource", "size", "where", "exclusive",
                                     "time", "grace", "env", "cwd", "max-output"});

// "name", of "-n,--name"
std::string KeyOf(const Command::Parameter& flag) {
  return flag.names.substr(flag.names.find("--") + 2);
}

class JobFileReader {
 public:
  // From now on, each use of the flag is noted, to be applied again on top of the file.
  void Adopt(Command::Parameter& flag) {
    const std::string key = KeyOf(flag);
    keys_.push_back({.name = key,
                     .is_switch = flag.value.empty(),
                     .is_repeatable = flag.help.ends_with("repeatable"),
                     .is_for_members = std::ranges::count(kMemberKeys, key) > 0});
    flag.set = [this, key, set = std::move(flag.set)](std::string_view text) {
      typed_.settings.push_back({.key = key, .text = std::string(text)});
      return set(text);
    };
  }

  Result<> SetPath(std::string_view path) {
    if (path_) return Fail(Code::kInvalid, "a job has one file; give it once");
    path_ = path;
    return {};
  }

  // Puts the file beneath what the command line gave.
  Result<> Underlay(JobFlags& flags) {
    if (!path_) return {};
    typed_.command = flags.argv;
    MUSTER_ASSIGN(const config::JobFile file, Load());
    MUSTER_ASSIGN(flags, Stack({&file.job, &typed_}));
    std::uint32_t size = 0;
    for (const config::JobFile::Members& members : file.members) {
      MUSTER_ASSIGN(*flags.job.add_members(), MembersOf(file.job, members));
      size += members.count;
    }
    if (file.members.empty()) return {};
    if (flags.gang.value_or(size) != size) {
      return FailAt(file.members.front().line,
                    fmt::format("there are {} members, but the gang is of {}; leave its size out",
                                size, *flags.gang));
    }
    flags.gang = size;
    return {};
  }

 private:
  [[nodiscard]] std::string Describe(const config::Finding& finding) const {
    return config::Describe(InputName(*path_), finding);
  }

  [[nodiscard]] std::unexpected<Error> FailAt(int line, std::string message) const {
    return Fail(Code::kInvalid, Describe({.line = line, .message = std::move(message)}));
  }

  [[nodiscard]] Result<config::JobFile> Load() const {
    MUSTER_ASSIGN(const std::string text, ReadInput(*path_, config::kMaxTextBytes, "a job file"));
    config::JobFile file = config::ParseJobFile(text, keys_);
    for (const config::Finding& warning : file.warnings) Remark("warning: {}", Describe(warning));
    if (file.errors.empty()) return file;
    const auto describe = [&](std::string* lines, const auto& error) { *lines += Describe(error); };
    return Fail(Code::kInvalid, absl::StrJoin(file.errors, "\n", describe));
  }

  // Later sections override earlier ones.
  [[nodiscard]] Result<JobFlags> Stack(std::initializer_list<const Section*> sections) const {
    JobFlags flags;
    Command declared;
    DeclareJobFlags(declared, flags);
    // No flag turns a switch off, so each waits for its last word.
    std::map<const Command::Parameter*, bool> switches;
    for (const Section* section : sections) {
      if (!section->command.empty()) flags.argv = section->command;
      for (const config::JobFile::Setting& setting : section->settings) {
        const Command::Parameter& flag =
            *std::ranges::find(declared.parameters, setting.key, KeyOf);
        if (flag.value.empty()) {
          switches[&flag] = setting.is_on;
        } else if (const Result<> set = flag.set(setting.text); !set) {
          return FailAt(setting.line, fmt::format("{}: {}", setting.key, set.error().message));
        }
      }
    }
    for (const auto& [flag, is_on] : switches) {
      if (is_on) MUSTER_TRY(flag->set(""));
    }
    return flags;
  }

  [[nodiscard]] Result<v1::Members> MembersOf(const Section& job,
                                              const config::JobFile::Members& members) const {
    MUSTER_ASSIGN(JobFlags flags, Stack({&job, &members, &typed_}));
    if (flags.argv.empty() && flags.handler.empty()) {
      return FailAt(members.line,
                    "this member has no command; give it one, or give one at the top");
    }
    flags.gang = members.count;
    if (const Result<> checked = CheckTogether(flags); !checked) {
      return FailAt(members.line, checked.error().message);
    }
    v1::Members wire;
    wire.set_count(members.count);
    MUSTER_ASSIGN(*wire.mutable_spec(), SpecOf(flags));
    return wire;
  }

  std::vector<config::JobKey> keys_;
  std::optional<std::string> path_;
  Section typed_;
};

}  // namespace

void DeclareJobFlagsAndFile(Command& command, JobFlags& flags) {
  const auto reader = std::make_shared<JobFileReader>();
  command.Option("-f,--file", "FILE",
                 "A job file: these flags as YAML keys, with command and members; - is stdin",
                 [reader](std::string_view path) { return reader->SetPath(path); });
  const std::size_t first = command.parameters.size();
  DeclareJobFlags(command, flags);
  for (Command::Parameter& flag : command.parameters | std::views::drop(first)) reader->Adopt(flag);
  command.checks.emplace_back([reader, &flags]() -> Result<> {
    MUSTER_TRY(reader->Underlay(flags));
    return CheckTogether(flags);
  });
}

}  // namespace muster::cli
