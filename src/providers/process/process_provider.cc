#include "providers/process/process_provider.h"

#include <unistd.h>

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "providers/local/environment.h"
#include "providers/local/member_directories.h"
#include "providers/local/run.h"
#include "providers/local/settings.h"

namespace muster::providers {
namespace {

using Kind = core::ProviderReport::Kind;
using Phase = core::MemberPhase;

constexpr Duration kGrace = std::chrono::seconds(5);

// A server that was given no address is on loopback, and takes another port if its last is in use.
bool MayChangePort(const Access& access) {
  return access.server.starts_with("127.0.0.1:") && !access.server.contains(',') &&
         access.tls_ca.empty();
}

class ProcessProvider final : public Provider {
 public:
  ProcessProvider(ProcessPaths paths, Reporter report)
      : paths_(std::move(paths)), report_(std::move(report)) {}

  void Converge(const Wanted& wanted) override {
    if (!directories_) {
      directories_.emplace(paths_.state_directory, wanted.access.partition, "process");
      strays_ = directories_->Strays(wanted);
    }
    for (const Wanted::Member& member : wanted.members) {
      const core::MemberRecord& record = member.view.record;
      if (record.phase != Phase::kStopping) {
        Keep(member, wanted);
      } else if (Stop(record.name)) {
        report_({.kind = Kind::kStopped, .member = record.name});
      }
    }
    std::erase_if(strays_, [this](const std::string& stray) { return Stop(stray); });
    directories_->Prune();
  }

 private:
  Run& LookAt(const std::string& member) {
    Run& worker = workers_.try_emplace(member, directories_->Of(member) / "worker").first->second;
    worker.Refresh();
    return worker;
  }

  void Keep(const Wanted::Member& member, const Wanted& wanted) {
    const Access& access = wanted.access;
    const core::MemberRecord& record = member.view.record;
    const bool is_ordered = record.phase == Phase::kOrdered;
    Run& worker = LookAt(record.name);
    if (is_ordered && worker.state() == Run::State::kUnbegun) worker.Start(PlanFor(member, access));

    // Another server started it. If it has ended, its lease will tell.
    if (wanted.tenure.is_shared && worker.state() == Run::State::kUnbegun) return;
    if (worker.state() != Run::State::kRunning) {
      report_(
          {.kind = Kind::kBroken, .member = record.name, .message = worker.Ending(access.token)});
    } else if (is_ordered) {
      report_({.kind = Kind::kStarted, .member = record.name});
    }
  }

  // Returns whether it is gone.
  bool Stop(const std::string& member) {
    if (const Run& worker = LookAt(member); worker.state() == Run::State::kRunning) {
      worker.AskToEnd();
      return false;
    }
    directories_->MarkGone(member);
    workers_.erase(member);
    return true;
  }

  [[nodiscard]] Result<Plan> PlanFor(const Wanted::Member& member, const Access& access) const {
    const core::MemberRecord& record = member.view.record;
    MUSTER_ASSIGN(auto settings, SettingsOf<config::ProcessProvider>(member));
    MUSTER_ASSIGN(config::Environment environment,
                  EnvironmentFor(record, access, settings.env, directories_->Of(record.name)));
    for (const std::string& name : paths_.secret_variables) {
      if (!settings.env.contains(name)) environment.erase(name);
    }
    if (settings.command.empty()) {
      settings.command = {Program(), "worker", "--name", record.name, "--fleet", record.fleet};
      if (MayChangePort(access)) {
        // Then it reads the address from server.json each time that it connects.
        environment.erase("MUSTER_SERVER");
        environment["MUSTER_HOME"] = paths_.home;
      }
    }
    return Plan{.launch = {.argv = std::move(settings.command),
                           .env = Flatten(environment),
                           .grace = kGrace}};
  }

  // If an upgrade has removed the file, the minder still has the program that was in it.
  [[nodiscard]] std::string Program() const {
    return ::access(paths_.program.c_str(), X_OK) == 0 ? paths_.program : "/proc/self/exe";
  }

  const ProcessPaths paths_;
  const Reporter report_;
  std::optional<MemberDirectories> directories_;  // From the first Converge.
  std::map<std::string, Run> workers_;
  std::vector<std::string> strays_;
};

}  // namespace

std::unique_ptr<Provider> MakeProcessProvider(ProcessPaths paths, Provider::Reporter report) {
  return std::make_unique<ProcessProvider>(std::move(paths), std::move(report));
}

}  // namespace muster::providers
