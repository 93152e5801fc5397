#pragma once

#include <mutex>
#include <optional>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "server/access/caller.h"
#include "store/catalog.h"

namespace muster::server {

// The user of the token in server.json.
constexpr std::string_view kAdminUser = "admin";
constexpr std::size_t kMaxTokens = 100'000;

// Every token, by the digest of its secret. Any thread may call anything.
class Keyring {
 public:
  explicit Keyring(store::Catalog& catalog) : catalog_(catalog) {}

  Result<> Load(std::string_view admin_secret);
  [[nodiscard]] std::optional<Caller> Recognize(std::string_view secret) const;

  struct Created {
    store::TokenRow token;
    std::string secret;
  };
  // It fills in the token's id, digest and time.
  Result<Created> Create(store::TokenRow token);
  Result<store::TokenRow> Revoke(const std::string& id_or_secret);
  // Oldest first, and without the one in server.json.
  Result<std::vector<store::TokenRow>> List() { return catalog_.ReadTokens(); }

 private:
  struct Entry {
    store::TokenRow token;  // The one in server.json has no id.
    std::stop_source revocation;
  };
  void Remember(const store::TokenRow& token);

  store::Catalog& catalog_;
  // Held through a change and its commit, which calls that only look a token up do not wait for.
  std::mutex change_mutex_;
  mutable std::shared_mutex entries_mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace muster::server
