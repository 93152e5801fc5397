#include "server/cluster/directory.h"

#include <algorithm>
#include <utility>

#include "base/clock.h"
#include "base/log.h"
#include "client/connection.h"

namespace muster::server {
namespace {

using store::Roll;
using store::ServerId;

// A client takes a call that lasts 5 s for a sign of health, and would then never give up.
constexpr Duration kPatienceForOwner = std::chrono::seconds(4);
// The first that shows may have begun before the call. The second has not, and the third begins
// only once what the second read has been taken in.
constexpr std::int64_t kBeatsToTakeIn = 3;

}  // namespace

void Directory::Connect(const Roll& roll) {
  const auto before = std::exchange(peers_, {});
  for (const Roll::Server& server : roll.servers) {
    if (server.id == self_) continue;
    if (const auto known = before.find(server.id); known != before.end()) {
      peers_.insert(*known);
      continue;
    }
    Endpoint endpoint = credentials_;
    endpoint.server = server.address;
    Result<client::Connection> peer = client::Connection::OpenToPeer(endpoint);
    if (!peer) Warn("cannot forward calls to {}: {}", server.address, peer.error().message);
    peers_[server.id] = peer ? std::make_shared<client::Connection>(*std::move(peer)) : nullptr;
  }
}

void Directory::Update(const Roll& roll, MonoTime began) {
  std::vector<std::stop_source> changed;
  Lock lock(mutex_);
  Connect(roll);
  for (const Roll::Partition& partition : roll.partitions) {
    const bool is_owned = partition.owner == self_ || peers_.contains(partition.owner);
    const ServerId owner = is_owned ? partition.owner : ServerId{};
    Entry& entry = entries_[partition.name];
    if (std::exchange(entry.owner, owner) != owner)
      changed.push_back(std::exchange(entry.moved, {}));
  }
  roll_ = roll;
  rolled_at_ = began;
  good_until_ = began + takeover_;
  lock.unlock();
  news_.notify_all();
  for (const std::stop_source& route : changed) route.request_stop();
}

void Directory::SetRunning(const std::string& partition, bool is_running) {
  Lock lock(mutex_);
  Entry& entry = entries_[partition];
  entry.is_running = is_running;
  const std::stop_source route = std::exchange(entry.moved, {});
  lock.unlock();
  news_.notify_all();
  route.request_stop();
}

void Directory::Close() {
  Lock lock(mutex_);
  good_until_ = {};
  const std::map<std::string, Entry> entries = std::exchange(entries_, {});
  lock.unlock();
  news_.notify_all();
  for (const auto& [name, entry] : entries) entry.moved.request_stop();
}

Result<> Directory::CheckInTouch() const {
  const std::scoped_lock lock(mutex_);
  if (MonoNow() < good_until_) return {};
  return Fail(Code::kUnavailable, good_until_ == MonoTime()
                                      ? "it is starting, stopping or standing aside"
                                      : "it cannot reach PostgreSQL");
}

bool Directory::Holds(const std::string& partition) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(partition);
  return MonoNow() < good_until_ && entry != entries_.end() && entry->second.owner == self_;
}

Route Directory::RouteTo(const std::string& partition, bool was_forwarded) {
  const std::scoped_lock lock(mutex_);
  const Entry& entry = entries_[partition];
  const auto peer = peers_.find(entry.owner);
  return {.is_here = entry.owner == self_ && entry.is_running,
          .peer = was_forwarded || peer == peers_.end() ? nullptr : peer->second,
          .moved = entry.moved.get_token(),
          .patience = kPatienceForOwner};
}

Roll Directory::roll() const {
  const std::scoped_lock lock(mutex_);
  return roll_;
}

std::vector<std::string> Directory::PeerAddresses() const {
  std::vector<std::string> addresses;
  const std::scoped_lock lock(mutex_);
  for (const Roll::Server& server : roll_.servers) {
    if (server.id != self_) addresses.push_back(server.address);
  }
  return addresses;
}

bool Directory::AwaitNews() {
  Lock lock(mutex_);
  return AwaitNews(lock);
}

bool Directory::AwaitNews(Lock& lock) {
  news_.wait_until(lock, MonoTime(good_until_));
  return MonoNow() < good_until_;
}

void Directory::AwaitPeers() {
  const MonoTime called_at = MonoNow();
  Lock lock(mutex_);
  while (rolled_at_ < called_at) {
    if (!AwaitNews(lock)) return;
  }
  const std::vector<Roll::Server> before = roll_.servers;
  const auto lags = [&](const Roll::Server& then) {
    const auto now = std::ranges::find(roll_.servers, then.id, &Roll::Server::id);
    return then.id != self_ && now != roll_.servers.end() &&
           now->beats < then.beats + kBeatsToTakeIn;
  };
  while (std::ranges::any_of(before, lags)) {
    if (!AwaitNews(lock)) return;
  }
}

}  // namespace muster::server
