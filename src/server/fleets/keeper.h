#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "server/api/backend.h"
#include "server/fleets/supplier.h"

namespace muster::server {

// Carries out what one partition has committed about its fleets: it shows that to their providers,
// and posts their reports to the core. It has a thread only while there are fleets.
class Keeper {
 public:
  // `directory` is null for a server that is alone.
  Keeper(Backend& backend, Keyring& keyring, Directory* directory,
         const providers::ProcessPaths& paths);

  // Before the engine starts. It makes the tokens of the stored fleets good, since their workers
  // may call as soon as a door opens.
  Result<> Load();
  // No provider is called before this. Call it once after each Load.
  void Open(Directions directions);
  // Before the engine stops. Workers are left running.
  void Stop();

  // For engine::Outside. Neither blocks.
  void Note(const core::Changes& changes);
  void Reloaded() { Wake(); }

 private:
  void Wake();
  void StartIfWanted();  // The mutex is held.
  void Run(const std::stop_token& stop);
  // Returns false if the thread is to end.
  bool AwaitChange(Duration patience, const std::stop_token& stop);
  bool IsReadyToTend(const std::vector<core::FleetView>& fleets);
  void Tend(const std::vector<core::FleetView>& fleets);
  Supplier& SupplierOf(const std::string& fleet);

  Backend& backend_;
  Keyring& keyring_;
  Directory* const directory_;
  Supplier::Setting setting_;
  // For Note: whether each worker of a fleet held tasks, when it was last stored.
  std::unordered_map<std::string, bool> holds_tasks_;

  // The thread's own.
  std::map<std::string, Supplier> suppliers_;
  std::map<std::string, std::string> faults_;  // The last that was logged of each provider.

  std::mutex mutex_;
  std::condition_variable_any wake_;
  bool is_open_ = false;
  bool has_news_ = false;
  bool is_running_ = false;
  std::jthread thread_;
};

}  // namespace muster::server
