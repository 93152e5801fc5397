#include "server/access/keyring.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/clock.h"
#include "base/random.h"
#include "blobs/digest.h"

namespace muster::server {

void Keyring::Remember(const store::TokenRow& token) {
  const std::scoped_lock lock(entries_mutex_);
  entries_.emplace(token.secret_digest, Entry{.token = token});
}

store::TokenRow Keyring::Forget(const std::string& digest) {
  std::unique_lock lock(entries_mutex_);
  Entry forgotten = std::move(entries_.extract(digest).mapped());
  lock.unlock();
  forgotten.revocation.request_stop();
  return std::move(forgotten.token);
}

Result<> Keyring::Load(std::string_view admin_secret) {
  admin_secret_ = admin_secret;
  Remember({.secret_digest = blobs::DigestOf(admin_secret),
            .user = std::string(kAdminUser),
            .role = Role::kAdmin});
  MUSTER_ASSIGN(const std::vector<store::TokenRow> tokens, catalog_.ReadTokens());
  for (const store::TokenRow& token : tokens) Remember(token);
  return {};
}

// Only digests are compared, so the time that this takes says nothing of any secret.
std::optional<Caller> Keyring::Recognize(std::string_view secret) const {
  const std::string digest = blobs::DigestOf(secret);
  const std::shared_lock lock(entries_mutex_);
  const auto entry = entries_.find(digest);
  if (entry == entries_.end()) return std::nullopt;
  const auto& [token, revocation] = entry->second;
  return Caller{
      .who = {.user = token.user, .groups = token.groups, .is_admin = token.role == Role::kAdmin},
      .role = token.role,
      .writes_cache = token.writes_cache || token.role == Role::kAdmin,
      .revocation = revocation.get_token()};
}

Result<Keyring::Created> Keyring::Create(store::TokenRow token) {
  const std::scoped_lock lock(change_mutex_);
  if (entries_.size() > kMaxTokens) {
    return Fail(Code::kConflict, "there are {} tokens, which is the limit; revoke some",
                kMaxTokens);
  }
  std::string secret = RandomToken();
  token.id = fmt::format("{:016x}", RandomNumber());
  token.secret_digest = blobs::DigestOf(secret);
  token.created_at = WallNow();
  MUSTER_TRY(catalog_.AddToken(token));
  Remember(token);
  return Created{.token = std::move(token), .secret = std::move(secret)};
}

Result<store::TokenRow> Keyring::Revoke(const std::string& id_or_secret) {
  const std::scoped_lock lock(change_mutex_);
  auto entry = entries_.find(blobs::DigestOf(id_or_secret));
  if (entry == entries_.end()) {
    entry = std::ranges::find(entries_, id_or_secret,
                              [](const auto& each) -> auto& { return each.second.token.id; });
  }
  // It may be a mistyped secret, so it is not repeated.
  if (entry == entries_.end()) {
    return Fail(Code::kNotFound,
                "no token has that id or secret; `muster token list` shows the ids");
  }
  const store::TokenRow& token = entry->second.token;
  if (token.id.empty() && token.role == Role::kWorker) {
    return Fail(Code::kConflict, "that is a fleet's token; it ends with `muster fleet delete`");
  }
  if (token.id.empty()) {
    return Fail(
        Code::kConflict,
        "that is the token in server.json; to replace it, stop the server and delete that file");
  }
  MUSTER_TRY(catalog_.RemoveToken(token.id));
  return Forget(token.secret_digest);
}

std::string Keyring::GrantFleetToken(std::string_view partition, std::string_view fleet) {
  const std::scoped_lock lock(change_mutex_);
  std::string secret = SecretOfFleet(partition, fleet);
  Remember({.secret_digest = blobs::DigestOf(secret),
            .user = std::string(kWorkerUser),
            .role = Role::kWorker});
  return secret;
}

void Keyring::RevokeFleetToken(std::string_view partition, std::string_view fleet) {
  const std::scoped_lock lock(change_mutex_);
  const std::string digest = blobs::DigestOf(SecretOfFleet(partition, fleet));
  if (entries_.contains(digest)) Forget(digest);
}

std::string Keyring::SecretOfFleet(std::string_view partition, std::string_view fleet) const {
  // Neither name can have a line break.
  const std::string subject = fmt::format("fleet\n{}\n{}", partition, fleet);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> code{};
  MUSTER_CHECK(HMAC(EVP_sha256(), admin_secret_.data(), static_cast<int>(admin_secret_.size()),
                    reinterpret_cast<const unsigned char*>(subject.data()), subject.size(),
                    code.data(), nullptr) != nullptr);
  return fmt::format("{:02x}", fmt::join(code, ""));
}

}  // namespace muster::server
