#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "store/membership.h"

// Who should own what. It has no clock, thread or I/O.
namespace muster::server {

// Which servers are alive, going by the rolls that one of them reads. It compares no two machines'
// clocks, and counts only time in which it was looking: a pause of its own, or of the store, is
// nobody else's silence.
class Vigil {
 public:
  // A longer time than `longest_gap` between two rolls counts as that much.
  Vigil(Duration takeover, Duration longest_gap) : takeover_(takeover), longest_gap_(longest_gap) {}

  struct Verdict {
    std::vector<store::Roll::Server> dead;
    std::set<store::ServerId> lively;  // Those that it has lately seen beat.
  };
  Verdict Observe(const store::Roll& roll, MonoTime now);

 private:
  struct Pulse {
    std::int64_t beats = 0;
    Duration silence{0};
    bool has_beaten = false;
  };

  Duration takeover_;
  Duration longest_gap_;
  std::map<store::ServerId, Pulse> pulses_;
  MonoTime looked_at_;
};

struct Move {
  std::string partition;
  store::ServerId from{};
  store::ServerId to{};

  bool operator==(const Move&) const = default;
};

// What is for `self` to do: take its share of the partitions whose owners have left, or else give
// one of its own to a lively server that has at least two fewer. Servers that read the same roll
// never want the same partition.
std::vector<Move> MovesOf(store::ServerId self, const store::Roll& roll,
                          const std::set<store::ServerId>& lively);

}  // namespace muster::server
