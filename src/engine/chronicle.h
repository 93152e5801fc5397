#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/core.h"
#include "store/rows.h"

namespace muster::engine {

// Writes a partition's journal. It is told what people do, and works out what the core did by
// itself from the records of each batch. Entries are stored in the commit of what they tell of.
class Chronicle {
 public:
  Chronicle(const core::Snapshot& stored, std::int64_t last_id);

  // It fills in the id, and the time if there is none.
  void Add(store::JournalEntry entry) { entries_.push_back(std::move(entry)); }
  void AddPlan(const std::vector<core::PlanStep>& steps, const std::string& user);
  // Closes a batch.
  std::vector<store::JournalEntry> Take(const core::Changes& changes, Now now);

 private:
  struct Worker {
    std::uint64_t incarnation = 0;
    bool is_lost = false;
    std::string fault;
  };
  struct Fleet {
    std::string decision;
    std::string problem;
    MonoTime quiet_until;  // Of its problems, which can come by the thousand.
  };
  static Worker StandingOf(const core::WorkerRecord& worker);

  void Tell(store::Subject subject, const std::string& name, std::string action,
            std::string sentence, std::string user = "");
  void NoteWorkers(const core::Changes& changes);
  void NoteDeployments(const core::Changes& changes);
  void NoteFleets(const core::Changes& changes, MonoTime now);

  std::int64_t last_id_;
  std::vector<store::JournalEntry> entries_;
  // What has been told of each.
  std::unordered_map<std::string, Worker> workers_;
  std::unordered_map<std::string, core::RolloutEvent> deployments_;
  std::unordered_map<std::string, Fleet> fleets_;
};

}  // namespace muster::engine
