#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "config/fleet_settings.h"
#include "providers/provider.h"
#include "support/scratch.h"
#include "worker/process/process_tree.h"

namespace muster::providers {

// Plays the core for a provider that runs real processes, and kills them all afterwards.
class LocalFleet : public ::testing::Test {
 protected:
  using Kind = core::ProviderReport::Kind;
  using Phase = core::MemberPhase;
  using Lines = std::vector<std::string>;

  // Shell code that blocks until the test calls Touch("go").
  static constexpr const char* kGate = "until [ -e go ]; do sleep 0.02; done";

  LocalFleet();
  void TearDown() override;

  virtual std::unique_ptr<Provider> Make(Provider::Reporter report) = 0;

  // It runs in the scratch directory.
  [[nodiscard]] std::vector<std::string> Shell(const std::string& script) const;
  void Use(config::ProviderSettings settings);
  // Adds the member if it is new.
  core::MemberRecord& Set(const std::string& member, Phase phase);

  // Afterwards, the reports are those of this call alone.
  void Converge();
  // The next Converge is that of a new provider.
  void Crash() { provider_.reset(); }
  // These converge until it is so, and fail the test after a minute.
  void Until(const std::function<bool()>& condition);
  std::string AwaitMessage(Kind kind, const std::string& member);
  Lines AwaitLines(const std::string& file, std::size_t count);
  pid_t AwaitPid(const std::string& file) { return std::stoi(AwaitLines(file, 1).at(0)); }

  [[nodiscard]] std::optional<std::string> Message(Kind kind, const std::string& member) const;
  [[nodiscard]] Lines LinesOf(const std::string& file) const;
  void Touch(const std::string& file) const;
  [[nodiscard]] std::filesystem::path state() const { return scratch_ / "state"; }

  // Zombies too.
  static std::vector<process::Process> Descendants();
  static std::optional<process::Process> Find(pid_t pid);

  Scratch scratch_;
  Wanted wanted_;
  std::vector<core::ProviderReport> reports_;

 private:
  core::Template template_;
  std::unique_ptr<Provider> provider_;
};

}  // namespace muster::providers
