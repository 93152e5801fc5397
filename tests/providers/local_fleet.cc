#include "providers/local_fleet.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/clock.h"

namespace muster::providers {
namespace {

using namespace std::chrono_literals;

bool Eventually(const std::function<bool()>& condition) {
  for (const MonoTime give_up = MonoNow() + 1min; MonoNow() < give_up;) {
    if (condition()) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

}  // namespace

LocalFleet::LocalFleet()
    : wanted_{.fleet = "ci",
              .access = {.server = "127.0.0.1:1", .token = "workers-token", .partition = "p"}} {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);  // So that even what a killed minder leaves can be found.
}

void LocalFleet::TearDown() {
  EXPECT_TRUE(Eventually([] {
    const std::vector<process::Process> left = Descendants();
    for (const process::Process& process : left) {
      ::kill(process.pid, SIGKILL);
      ::waitpid(process.pid, nullptr, WNOHANG);
    }
    return left.empty();
  }));
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
}

std::vector<std::string> LocalFleet::Shell(const std::string& script) const {
  return {"sh", "-c", "cd \"$0\"; " + script, scratch_.path()};
}

void LocalFleet::Use(config::ProviderSettings settings) {
  template_.settings = config::Encode(config::FleetSettings{.provider = std::move(settings)});
}

core::MemberRecord& LocalFleet::Set(const std::string& member, Phase phase) {
  for (Wanted::Member& known : wanted_.members) {
    if (known.view.record.name != member) continue;
    known.view.record.phase = phase;
    return known.view.record;
  }
  wanted_.members.push_back({.view = {.record = {.name = member, .fleet = "ci", .phase = phase}},
                             .made_from = &template_});
  return wanted_.members.back().view.record;
}

void LocalFleet::Converge() {
  if (!provider_) {
    provider_ = Make([this](core::ProviderReport made) { reports_.push_back(std::move(made)); });
  }
  reports_.clear();
  provider_->Converge(wanted_);
}

void LocalFleet::Until(const std::function<bool()>& condition) {
  EXPECT_TRUE(Eventually([&] {
    Converge();
    return condition();
  }));
}

std::string LocalFleet::AwaitMessage(Kind kind, const std::string& member) {
  Until([&] { return Message(kind, member).has_value(); });
  return Message(kind, member).value_or("");
}

LocalFleet::Lines LocalFleet::AwaitLines(const std::string& file, std::size_t count) {
  Until([&] { return LinesOf(file).size() >= count; });
  return LinesOf(file);
}

std::optional<std::string> LocalFleet::Message(Kind kind, const std::string& member) const {
  for (const core::ProviderReport& report : reports_) {
    if (report.kind == kind && report.member == member) return report.message;
  }
  return std::nullopt;
}

LocalFleet::Lines LocalFleet::LinesOf(const std::string& file) const {
  std::ifstream stream(scratch_ / file);
  Lines lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

void LocalFleet::Touch(const std::string& file) const { std::ofstream(scratch_ / file).flush(); }

std::vector<process::Process> LocalFleet::Descendants() {
  return process::ProcessTree(::getpid()).List();
}

std::optional<process::Process> LocalFleet::Find(pid_t pid) {
  for (const process::Process& process : Descendants()) {
    if (process.pid == pid) return process;
  }
  return std::nullopt;
}

}  // namespace muster::providers
