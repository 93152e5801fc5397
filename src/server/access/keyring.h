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
// That of a fleet's token, and of any other worker's that names none.
constexpr std::string_view kWorkerUser = "worker";
constexpr std::size_t kMaxTokens = 100'000;

// Every token, by the digest of its secret. Any thread may call anything.
class Keyring {
 public:
  explicit Keyring(store::Catalog& catalog) : catalog_(catalog) {}

  // Takes the token in server.json, and returns it; or a new one, if that has been revoked. In a
  // shared store it is kept like any other, so that it holds on every server.
  Result<std::string> Load(std::string admin_secret);
  // Takes in what other servers have created and revoked.
  Result<> Refresh();
  // For a store that is to be used without the home that it had: it gains that home's token, and
  // keeps those of its fleets.
  static Result<> Bequeath(store::Catalog& catalog, const std::string& admin_secret);
  [[nodiscard]] std::optional<Caller> Recognize(std::string_view secret) const;
  // A secret that Recognize takes for the caller's token, on any server, for as long as that is
  // good.
  [[nodiscard]] std::string Sign(const Voucher& voucher, const Caller& caller) const;

  struct Created {
    store::TokenRow token;
    std::string secret;
  };
  // It fills in the token's id, digest and time.
  Result<Created> Create(store::TokenRow token);
  Result<store::TokenRow> Revoke(const std::string& id_or_secret);
  // Those that are stored, oldest first.
  Result<std::vector<store::TokenRow>> List() { return catalog_.ReadTokens(); }

  // A fleet's workers share a token. It is derived from a key, so it is the same after a restart
  // and on every server, and is not stored. It is good only from its grant until it is revoked.
  std::string GrantFleetToken(std::string_view partition, std::string_view fleet);
  void RevokeFleetToken(std::string_view partition, std::string_view fleet);

 private:
  struct Entry {
    store::TokenRow token;  // One that is not stored has no id.
    std::stop_source revocation;
  };
  void Remember(const store::TokenRow& token);
  [[nodiscard]] std::optional<Caller> Find(const std::string& digest) const;
  [[nodiscard]] std::string CodeOf(std::string_view text) const;
  // Ends the calls that are open with it.
  store::TokenRow Forget(const std::string& digest);
  [[nodiscard]] std::string SecretOfFleet(std::string_view partition, std::string_view fleet) const;

  store::Catalog& catalog_;
  std::string fleet_key_;
  // Held through a change and its commit, which calls that only look a token up do not wait for.
  std::mutex change_mutex_;
  mutable std::shared_mutex entries_mutex_;
  std::unordered_map<std::string, Entry> entries_;
};

}  // namespace muster::server
