#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "engine/gate.h"
#include "simulation/stage.h"

namespace muster::simulation {

// For a command whose answer nobody awaits.
constexpr auto kIgnore = [](const auto& /*answer*/) {};

// One life of a server process: the real gate, core, loader and switchboard, with the engine's two
// threads replaced by steps that can be interleaved in any way.
class SimServer final : private engine::Outside {
 public:
  SimServer(Stage& stage, store::Store& store);
  // A crash: streams break, and no command is answered.
  ~SimServer() override;

  void Post(engine::CommandPtr command) { inbox_.push_back(std::move(command)); }
  void Accept(const std::shared_ptr<Stream>& stream) { streams_.push_back(stream); }
  void Step();
  // It wakes from a long pause, after another server has taken over, and goes on with its commit.
  void CommitAsDeposed(const SimServer& successor);

  [[nodiscard]] bool HoldsNoWork();
  // What `muster why` would say of each job that is still live.
  std::string WhyNotDone();

 private:
  void Dispatch(const store::Writes& writes) override { switchboard_.Dispatch(writes); }
  void Publish(const store::Writes& writes) override;
  void Reset(const Error& cause) override;
  void Reloaded(const Result<>& outcome) override;

  void Read(Stream& stream);
  void Write(Stream& stream);
  void Seal();
  void Sabotage(core::Core& core);
  void Sabotage(store::Writes& writes);
  void Commit();

  Stage& stage_;
  store::Store& store_;
  server::Switchboard switchboard_;
  engine::Gate gate_;
  store::Epoch epoch_{};
  std::vector<std::shared_ptr<Stream>> streams_;
  std::deque<engine::CommandPtr> inbox_;

  std::optional<engine::Batch> batch_;
  core::Snapshot expected_;
  std::optional<Result<>> committed_;
  bool released_ = false;
};

}  // namespace muster::simulation
