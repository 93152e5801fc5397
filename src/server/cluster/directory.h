#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "muster/endpoint.h"
#include "server/cluster/route.h"
#include "store/membership.h"

namespace muster::server {

// What one of several servers knows of the others, and of who owns what. Its Steward keeps it up to
// date. Any thread may call anything.
class Directory {
 public:
  Directory(store::ServerId self, Duration takeover) : self_(self), takeover_(takeover) {}

  // Before the first roll. `credentials` has no server.
  void ReachPeersWith(Endpoint credentials) { credentials_ = std::move(credentials); }
  // Of a beat that began at `began`. Nobody will take this server for dead sooner than the
  // takeover time after that.
  void Update(const store::Roll& roll, MonoTime began);
  void SetRunning(const std::string& partition, bool is_running);
  // This server has left. Whatever waits here ends.
  void Close();

  // kUnavailable if what it knows may be out of date, as may its tokens.
  [[nodiscard]] Result<> CheckInTouch() const;
  // Whether it is certain that no other server has the partition.
  [[nodiscard]] bool Holds(const std::string& partition) const;
  // A call is forwarded only once.
  Route RouteTo(const std::string& partition, bool was_forwarded);
  [[nodiscard]] store::Roll roll() const;
  // As --server takes them.
  [[nodiscard]] std::vector<std::string> PeerAddresses() const;

  // Returns once every other server has taken in what the store held at the call, or has been
  // expelled. It gives up if this one loses touch.
  void AwaitPeers();
  // Until the next roll, or the next change in what runs here. False once it is out of touch.
  bool AwaitNews();

 private:
  struct Entry {
    store::ServerId owner{};  // Nobody, if that has left.
    bool is_running = false;
    std::stop_source moved;
  };
  using Lock = std::unique_lock<std::mutex>;
  void Connect(const store::Roll& roll);
  bool AwaitNews(Lock& lock);

  const store::ServerId self_;
  const Duration takeover_;
  Endpoint credentials_;

  mutable std::mutex mutex_;
  std::condition_variable news_;
  store::Roll roll_;
  MonoTime rolled_at_;
  MonoTime good_until_;
  std::map<std::string, Entry> entries_;
  std::map<store::ServerId, std::shared_ptr<const client::Connection>> peers_;
};

}  // namespace muster::server
