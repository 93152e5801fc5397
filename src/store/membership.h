#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "store/store.h"

namespace muster::store {

// Of one run of a server. Zero is nobody.
enum class ServerId : std::int64_t {};

// Who shares a store, and who owns what, as one server has just read it.
struct Roll {
  struct Server {
    ServerId id{};
    std::string address;  // As --server takes it.
    std::int64_t beats = 0;
  };
  struct Partition {
    std::string name;
    ServerId owner{};  // It may have left.
    Epoch epoch{};
  };
  std::vector<Server> servers;        // In order of id.
  std::vector<Partition> partitions;  // In order of name.
  std::int64_t catalog_commits = 0;   // It rises when tokens or wanted trees change.
  std::set<std::pair<std::string, std::string>> fleets;  // Each is a partition and a name.
};

// One server's standing among those that share a store. Whatever they believe of each other, a
// partition changes hands only with its epoch, so a mistake costs time and nothing else.
class Membership {
 public:
  virtual ~Membership() = default;

  [[nodiscard]] virtual ServerId self() const = 0;

  // For one thread. It joins if need be, also after this server was expelled.
  virtual Result<Roll> Beat(const std::string& address, Duration patience) = 0;
  // While it is out of touch, every other use of the store fails at once, also those under way.
  virtual void SetOutOfTouch(bool is_out_of_touch) = 0;

  // Unless it has beaten since. This also ends its transactions, whose locks would stop a takeover.
  virtual Result<> Expel(const Roll::Server& server) = 0;
  // It does nothing unless `from` is the owner, and is this server or is not a member.
  virtual Result<> Transfer(const std::string& partition, ServerId from, ServerId to) = 0;
  virtual Result<> Leave() = 0;
};

}  // namespace muster::store
