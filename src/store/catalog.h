#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "store/store.h"

namespace muster::store {

class Membership;
namespace sql {
class Pool;
}

constexpr const char* kDefaultPartition = "default";

// The durable state that belongs to no one partition. Any thread may call anything. Each write is
// all or nothing, and durable on success.
class Catalog {
 public:
  virtual ~Catalog() = default;

  // In order: those that have had an owner, or been given a tree.
  virtual Result<std::vector<std::string>> ListPartitions() = 0;
  virtual std::unique_ptr<Store> OpenPartition(const std::string& name) = 0;
  // Sets what ReadWantedTree gives in each of these partitions, and creates those that are new.
  // Each revision must be higher than the one that it replaces.
  virtual Result<> WantTrees(const std::map<std::string, core::TreeChange>& trees) = 0;

  // Oldest first.
  virtual Result<std::vector<TokenRow>> ReadTokens() = 0;
  virtual Result<> AddToken(const TokenRow& token) = 0;
  virtual Result<> RemoveToken(const std::string& id) = 0;

  // What all who use the store must agree on. The first proposal for a name stands for good.
  virtual Result<std::optional<std::string>> ReadSetting(const std::string& name) = 0;
  virtual Result<std::string> Settle(const std::string& name, const std::string& proposal) = 0;

  // Null unless several servers can share the store.
  virtual Membership* membership() = 0;
  // For those that work on its tables directly.
  virtual sql::Pool& pool() = 0;
};

}  // namespace muster::store
