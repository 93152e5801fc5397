#include "server/access/keyring.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "blobs/digest.h"
#include "client/text.h"

namespace muster::server {
namespace {

constexpr const char* kFleetKey = "fleet key";
constexpr std::size_t kIdDigits = 16;
constexpr std::size_t kVoucherParts = 5;
constexpr std::size_t kVoucherCodeDigits = 32;
constexpr std::uint64_t kEndOfTimeMillis = std::uint64_t{1} << 48;

std::string FleetKeyOf(const std::string& admin_secret) {
  return blobs::DigestOf("fleets\n" + admin_secret);
}

store::TokenRow RowOf(const std::string& admin_secret) {
  store::TokenRow token{.secret_digest = blobs::DigestOf(admin_secret),
                        .user = std::string(kAdminUser),
                        .role = Role::kAdmin};
  token.id = token.secret_digest.substr(0, kIdDigits);
  token.created_at = WallNow();
  return token;
}

// The setting that tells a server's token that was revoked from one that is new.
std::string EnrolmentOf(const store::TokenRow& token) { return "server token " + token.id; }

}  // namespace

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

Result<std::string> Keyring::Load(std::string admin_secret) {
  MUSTER_TRY(Refresh());
  MUSTER_ASSIGN(const auto enrolment, catalog_.ReadSetting(EnrolmentOf(RowOf(admin_secret))));
  if (enrolment && !Recognize(admin_secret)) {
    Warn("the token in server.json was revoked, so that file gets a new one");
    admin_secret = RandomToken();
  }
  if (catalog_.membership() != nullptr) {
    MUSTER_TRY(Bequeath(catalog_, admin_secret));
    MUSTER_TRY(Refresh());
  } else {
    store::TokenRow unstored = RowOf(admin_secret);
    unstored.id.clear();
    Remember(unstored);
  }
  MUSTER_ASSIGN(const auto stored_key, catalog_.ReadSetting(kFleetKey));
  fleet_key_ = stored_key.value_or(FleetKeyOf(admin_secret));
  return admin_secret;
}

Result<> Keyring::Bequeath(store::Catalog& catalog, const std::string& admin_secret) {
  MUSTER_TRY(catalog.Settle(kFleetKey, FleetKeyOf(admin_secret)));
  const store::TokenRow token = RowOf(admin_secret);
  MUSTER_ASSIGN(const auto enrolment, catalog.ReadSetting(EnrolmentOf(token)));
  if (enrolment) return {};
  MUSTER_ASSIGN(const std::vector<store::TokenRow> tokens, catalog.ReadTokens());
  if (std::ranges::count(tokens, token.secret_digest, &store::TokenRow::secret_digest) == 0) {
    MUSTER_TRY(catalog.AddToken(token));
  }
  MUSTER_TRY(catalog.Settle(EnrolmentOf(token), "enrolled"));
  return {};
}

Result<> Keyring::Refresh() {
  const std::scoped_lock lock(change_mutex_);
  MUSTER_ASSIGN(const std::vector<store::TokenRow> tokens, catalog_.ReadTokens());
  std::unordered_set<std::string_view> stored;
  for (const store::TokenRow& token : tokens) {
    Remember(token);
    stored.insert(token.secret_digest);
  }
  std::vector<std::string> revoked;
  for (const auto& [digest, entry] : entries_) {
    if (!entry.token.id.empty() && !stored.contains(digest)) revoked.push_back(digest);
  }
  for (const std::string& digest : revoked) Forget(digest);
  return {};
}

// Only digests are compared, so the time that this takes says nothing of any secret.
std::optional<Caller> Keyring::Recognize(std::string_view secret) const {
  if (std::optional<Caller> caller = Find(blobs::DigestOf(secret))) return caller;
  const std::vector<std::string> parts =
      absl::StrSplit(std::string(secret), absl::MaxSplits('.', kVoucherParts - 1));
  if (parts.size() != kVoucherParts) return std::nullopt;
  std::optional<Caller> caller = Find(parts[3]);
  if (!caller) return std::nullopt;
  const auto millis = [](const std::string& text) {
    return FromMillis(ToNumber<std::uint64_t>(text).value_or(0) % kEndOfTimeMillis);
  };
  caller->voucher = {.kind = parts[0] == "ticket" ? Voucher::Kind::kTicket : Voucher::Kind::kPass,
                     .expires_at = WallTime(millis(parts[1])),
                     .pass_life = millis(parts[2])};
  const bool is_ours = blobs::DigestOf(Sign(*caller->voucher, *caller)) == blobs::DigestOf(secret);
  return is_ours ? caller : std::nullopt;
}

std::string Keyring::Sign(const Voucher& voucher, const Caller& caller) const {
  const std::string claim = fmt::format(
      "{}.{}.{}.{}", voucher.kind == Voucher::Kind::kTicket ? "ticket" : "pass",
      ToUnixMillis(voucher.expires_at), ToMillis(voucher.pass_life), caller.secret_digest);
  return fmt::format("{}.{}", claim, CodeOf(claim).substr(0, kVoucherCodeDigits));
}

std::optional<Caller> Keyring::Find(const std::string& digest) const {
  const std::shared_lock lock(entries_mutex_);
  const auto entry = entries_.find(digest);
  if (entry == entries_.end()) return std::nullopt;
  const auto& [token, revocation] = entry->second;
  return Caller{
      .who = {.user = token.user, .groups = token.groups, .is_admin = token.role == Role::kAdmin},
      .role = token.role,
      .writes_cache = token.writes_cache || token.role == Role::kAdmin,
      .revocation = revocation.get_token(),
      .secret_digest = digest};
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
  return CodeOf(fmt::format("fleet\n{}\n{}", partition, fleet));
}

std::string Keyring::CodeOf(std::string_view text) const {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> code{};
  MUSTER_CHECK(HMAC(EVP_sha256(), fleet_key_.data(), static_cast<int>(fleet_key_.size()),
                    reinterpret_cast<const unsigned char*>(text.data()), text.size(), code.data(),
                    nullptr) != nullptr);
  return fmt::format("{:02x}", fmt::join(code, ""));
}

}  // namespace muster::server
