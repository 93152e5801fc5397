#pragma once

#include <string>
#include <unordered_map>

#include "base/time.h"
#include "core/fleets/records.h"

namespace muster::server {

// Logs each fleet's scaling decisions and problems. Of those that come too fast it logs only the
// latest, so it must be shown every fleet again and again.
class FleetLog {
 public:
  explicit FleetLog(const std::string& partition);

  // What an earlier server has logged already.
  void Recall(const core::FleetRecord& fleet);
  void Note(const core::FleetRecord& fleet, const std::string& problem, MonoTime now);
  void NoteGone(const std::string& fleet);

 private:
  struct Topic {
    std::string said;
    MonoTime quiet_until;

    // If so, that counts as said.
    bool IsTimeToSay(const std::string& text, MonoTime now, Duration pause);
  };
  struct Topics {
    Topic decision;
    Topic problem;
  };

  const std::string where_;
  std::unordered_map<std::string, Topics> fleets_;
};

}  // namespace muster::server
