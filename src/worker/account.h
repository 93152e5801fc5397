#pragma once

#include <string>

#include "base/result.h"
#include "worker/process/identity.h"

namespace muster::worker {

// An account of this machine's, for --run-as.
struct Account {
  std::string name;
  std::string home;
  process::Identity identity;
};

// By name or uid. Refuses one that this process cannot become, or that could reach a token.
Result<Account> AccountToRunAs(const std::string& name);
// The key of the worker's certificate, or empty if it has none.
Result<> CheckCannotReadKey(const Account& account, const std::string& key_file);

}  // namespace muster::worker
