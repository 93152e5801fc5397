#include "providers/command/command_provider.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/log.h"
#include "providers/local/environment.h"
#include "providers/local/member_directories.h"
#include "providers/local/run.h"
#include "providers/local/settings.h"

namespace muster::providers {
namespace {

using namespace std::chrono_literals;
using Kind = core::ProviderReport::Kind;
using Phase = core::MemberPhase;
using Settings = config::CommandProvider;
using State = Run::State;

constexpr int kMaxStarts = 16;
constexpr int kMaxStops = 64;
constexpr Duration kGrace = 5s;
constexpr Duration kFirstPause = 1s;
constexpr Duration kLongestPause = 1min;

// One member's two scripts.
struct Scripts {
  explicit Scripts(const std::filesystem::path& directory)
      : start(directory / "start"), stop(directory / "stop") {}

  Run start;
  Run stop;
  MonoTime stop_due_at;
  Duration pause = kFirstPause;  // After the next failure of `stop`.
};

bool NeedsStop(const Wanted::Member& member, const Run& start) {
  const bool has_begun = start.state() != State::kUnbegun && start.state() != State::kRefused;
  // A node shows that it was started, even if the files that say so are lost.
  if (!has_begun && member.view.record.node.empty()) return false;
  const Result<Settings> settings = SettingsOf<Settings>(member);
  return !settings || !settings->stop.empty();
}

class CommandProvider final : public Provider {
 public:
  CommandProvider(std::filesystem::path state_directory, Reporter report)
      : state_directory_(std::move(state_directory)), report_(std::move(report)) {}

  void Converge(const Wanted& wanted) override {
    if (!directories_) {
      directories_.emplace(state_directory_, wanted.access.partition, "command");
      DropStrays(wanted);
    }
    CountRunning(wanted);
    for (const Wanted::Member& member : wanted.members) {
      const core::MemberRecord& record = member.view.record;
      if (record.phase == Phase::kOrdered) Start(member, wanted.access);
      if (record.phase == Phase::kStopping && Stop(member, wanted.access)) {
        directories_->MarkGone(record.name);
        scripts_.erase(record.name);
        report_({.kind = Kind::kStopped, .member = record.name});
      }
    }
    directories_->Prune();
  }

 private:
  // Which `stop` is theirs was lost with their records.
  void DropStrays(const Wanted& wanted) {
    for (const std::string& stray : directories_->Strays(wanted)) {
      Warn("fleet {} has no record of {}, which it once started: stop it by hand", wanted.fleet,
           stray);
      directories_->MarkGone(stray);
    }
  }

  Scripts& ScriptsOf(const Wanted::Member& member) {
    const std::string& name = member.view.record.name;
    if (const auto found = scripts_.find(name); found != scripts_.end()) return found->second;
    return scripts_.try_emplace(name, directories_->Of(name)).first->second;
  }

  void CountRunning(const Wanted& wanted) {
    starts_ = stops_ = 0;
    for (const Wanted::Member& member : wanted.members) {
      Scripts& scripts = ScriptsOf(member);
      scripts.start.Refresh();
      scripts.stop.Refresh();
      if (scripts.start.state() == State::kRunning) ++starts_;
      if (scripts.stop.state() == State::kRunning) ++stops_;
    }
  }

  void Start(const Wanted::Member& member, const Access& access) {
    const std::string& name = member.view.record.name;
    Run& start = ScriptsOf(member).start;
    if (start.state() == State::kUnbegun && starts_ < kMaxStarts) {
      start.Start(PlanFor(&Settings::start, member, access));
      ++starts_;
    }
    if (start.state() == State::kSucceeded || start.state() == State::kLost) {
      report_({.kind = Kind::kStarted, .member = name});
    } else if (start.state() == State::kFailed || start.state() == State::kRefused) {
      report_({.kind = Kind::kBroken,
               .member = name,
               .message = "could not be started: start " + start.Ending(access.token)});
    }
  }

  // Returns whether nothing of it is left.
  bool Stop(const Wanted::Member& member, const Access& access) {
    const std::string& name = member.view.record.name;
    Scripts& scripts = ScriptsOf(member);
    Run& stop = scripts.stop;
    if (scripts.start.state() == State::kRunning || stop.state() == State::kRunning) return false;
    if (stop.state() == State::kSucceeded) return true;

    if (stop.state() != State::kUnbegun) {
      report_({.kind = Kind::kTrouble,
               .member = name,
               .message = "could not be stopped yet: stop " + stop.Ending(access.token) +
                          "; if that lasts, mend the program in place"});
      stop.Forget();
      scripts.stop_due_at = MonoNow() + scripts.pause;
      scripts.pause = std::min(scripts.pause * 2, kLongestPause);
    }
    if (stops_ >= kMaxStops || MonoNow() < scripts.stop_due_at) return false;
    if (directories_->IsGone(name) || !NeedsStop(member, scripts.start)) return true;
    stop.Start(PlanFor(&Settings::stop, member, access));
    ++stops_;
    return false;
  }

  [[nodiscard]] Result<Plan> PlanFor(std::vector<std::string> Settings::* script,
                                     const Wanted::Member& member, const Access& access) const {
    const core::MemberRecord& record = member.view.record;
    MUSTER_ASSIGN(const Settings settings, SettingsOf<Settings>(member));
    MUSTER_ASSIGN(const config::Environment environment,
                  EnvironmentFor(record, access, settings.env, directories_->Of(record.name)));
    return Plan{.launch = {.argv = settings.*script,
                           .env = Flatten(environment),
                           .time_limit = settings.timeout,
                           .grace = kGrace},
                .spares_leftovers = true};
  }

  const std::filesystem::path state_directory_;
  const Reporter report_;
  std::optional<MemberDirectories> directories_;  // From the first Converge.
  std::map<std::string, Scripts> scripts_;
  // How many are running.
  int starts_ = 0;
  int stops_ = 0;
};

}  // namespace

std::unique_ptr<Provider> MakeCommandProvider(std::filesystem::path state_directory,
                                              Provider::Reporter report) {
  return std::make_unique<CommandProvider>(std::move(state_directory), std::move(report));
}

}  // namespace muster::providers
