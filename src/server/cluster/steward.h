#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "server/cluster/directory.h"
#include "server/cluster/ownership.h"

namespace muster::server {

class Keyring;
class Partitions;

// Makes this server one of several. One thread beats, and takes in what the others have changed.
// Another starts, stops and hands over partitions, which can take longer than a beat may.
class Steward {
 public:
  Steward(store::Membership& membership, Directory& directory, Partitions& partitions,
          Keyring& keyring, Duration takeover);
  // Stops this server's partitions and leaves, so that the others take them at once.
  ~Steward();

  // `address` is where the others reach it. Returns once they know its token, and every partition
  // has had time to find an owner.
  Result<> Join(std::string address);

 private:
  struct Sight {
    store::Roll roll;
    Vigil::Verdict verdict;
    MonoTime began;
  };

  // On the thread that beats.
  void RunBeats(const std::stop_token& stop);
  Result<> Beat();
  Result<> TakeIn(const store::Roll& roll);
  void LogComings(const store::Roll& before, const store::Roll& roll) const;

  // On the other.
  void RunMoves(const std::stop_token& stop);
  // That of a beat that began after the call, so that it shows what this thread has done.
  std::optional<Sight> AwaitSight(bool is_urgent, const std::stop_token& stop);
  // Returns whether it changed the roll.
  bool Act(const Sight& sight);
  void StandAside();
  void Start(const std::string& partition);
  void Stop(const std::string& partition);

  [[nodiscard]] bool IsSettled() const;

  store::Membership& membership_;
  Directory& directory_;
  Partitions& partitions_;
  Keyring& keyring_;
  const Duration takeover_;
  const Duration beat_gap_;
  std::string address_;

  Vigil vigil_;
  std::optional<store::Roll> taken_in_;
  std::optional<store::Roll> to_take_in_;

  struct Trouble {
    std::string message;
    MonoTime retry_at;
    std::optional<MonoTime> since;  // Unless any other server would meet it too.
  };
  std::set<std::string> running_;
  std::set<std::string> ceded_;  // Those that another server has had since they last ran here.
  std::map<std::string, Trouble> troubles_;
  std::int64_t trees_as_of_ = 0;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  Sight sight_;
  bool is_beat_wanted_ = false;
  MonoTime aside_until_;

  std::jthread beater_;
  std::jthread mover_;
};

}  // namespace muster::server
