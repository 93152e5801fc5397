#include <algorithm>

#include "base/log.h"
#include "config/queue_file.h"
#include "server/access/keyring.h"
#include "server/api/handlers.h"
#include "server/api/validate.h"
#include "server/cluster/directory.h"

namespace muster::server {
namespace {

constexpr int kMaxGroups = 64;
constexpr Duration kTicketLife = std::chrono::minutes(10);
constexpr Duration kUsualPassLife = std::chrono::days(1);
constexpr std::chrono::days kLongestPassLife{90};

static_assert(Number(Role::kUser) == v1::ROLE_USER && Number(Role::kWorker) == v1::ROLE_WORKER &&
              Number(Role::kAdmin) == v1::ROLE_ADMIN);

void Fill(const store::TokenRow& token, v1::Token& wire) {
  wire.set_id(token.id);
  wire.set_user(token.user);
  wire.mutable_groups()->Assign(token.groups.begin(), token.groups.end());
  wire.set_role(static_cast<v1::Role>(token.role));
  wire.set_created_unix_ms(ToUnixMillis(token.created_at));
  wire.set_writes_cache(token.writes_cache);
}

std::unexpected<Error> BadName(std::string_view what, std::string_view name) {
  return Fail(Code::kInvalid,
              "no queue file could name the {} {}; begin with a letter or _, and go on with "
              "letters, digits or any of _.-",
              what, name);
}

Result<store::TokenRow> ReadToken(const v1::CreateTokenRequest& request) {
  if (!v1::Role_IsValid(request.role())) {
    return Fail(Code::kInvalid, "the role must be user, worker or admin");
  }
  store::TokenRow token{.user = request.user(), .writes_cache = request.writes_cache()};
  if (request.role() != v1::ROLE_UNSPECIFIED) token.role = static_cast<Role>(request.role());
  if (token.user.empty() && token.role == Role::kWorker) token.user = kWorkerUser;
  MUSTER_TRY(CheckName("the user's name", token.user));
  if (!config::IsUserName(token.user)) return BadName("user", token.user);
  // Any other role would own the administrator's jobs.
  if (token.user == kAdminUser && token.role != Role::kAdmin) {
    return Fail(
        Code::kInvalid,
        "the user {} is the server's administrator; add --role admin, or choose another name",
        kAdminUser);
  }
  if (token.writes_cache && token.role == Role::kWorker) {
    return Fail(Code::kInvalid,
                "the server caches what workers report, so --write-cache is not for them; leave "
                "out that or --role worker");
  }
  if (request.groups_size() > kMaxGroups) {
    return Fail(Code::kInvalid, "a token can have at most {} groups", kMaxGroups);
  }
  for (const std::string& group : request.groups()) {
    MUSTER_TRY(CheckName("a group's name", group));
    if (!config::IsGroupName(group)) return BadName("group", group);
    if (std::ranges::count(token.groups, group) == 0) token.groups.push_back(group);
  }
  return token;
}

// Tokens belong to no partition, and so to no journal.
void LogChange(const Call& call, const store::TokenRow& token, const char* action) {
  const std::string& user = call.caller.who.user;
  LogLine(Level::kInfo,
          fmt::format("token {} of {} is {} (by {})", token.id, token.user, action, user),
          {{"subject", "token"}, {"name", token.id}, {"action", action}, {"user", user}});
}

void AwaitOtherServers(const Site& site) {
  if (site.directory != nullptr) site.directory->AwaitPeers();
}

}  // namespace

Result<v1::CreateTokenResponse> Handle(const Call& call, const v1::CreateTokenRequest& request) {
  MUSTER_ASSIGN(store::TokenRow token, ReadToken(request));
  MUSTER_ASSIGN(const Keyring::Created created, call.site.keyring.Create(std::move(token)));
  LogChange(call, created.token, "created");
  AwaitOtherServers(call.site);
  v1::CreateTokenResponse response;
  Fill(created.token, *response.mutable_token());
  response.set_secret(created.secret);
  return response;
}

Result<v1::ListTokensResponse> Handle(const Call& call, const v1::ListTokensRequest& /*request*/) {
  MUSTER_ASSIGN(const std::vector<store::TokenRow> tokens, call.site.keyring.List());
  v1::ListTokensResponse response;
  for (const store::TokenRow& token : tokens) Fill(token, *response.add_tokens());
  return response;
}

Result<v1::Token> Handle(const Call& call, const v1::RevokeTokenRequest& request) {
  MUSTER_TRY(CheckName("the token's id", request.token()));
  MUSTER_ASSIGN(const store::TokenRow token, call.site.keyring.Revoke(request.token()));
  LogChange(call, token, "revoked");
  AwaitOtherServers(call.site);
  v1::Token response;
  Fill(token, response);
  return response;
}

Result<v1::Caller> Handle(const Call& call, const v1::GetCallerRequest& /*request*/) {
  const core::Owner& who = call.caller.who;
  v1::Caller response;
  response.set_user(who.user);
  response.mutable_groups()->Assign(who.groups.begin(), who.groups.end());
  response.set_role(static_cast<v1::Role>(call.caller.role));
  response.set_server_version(MUSTER_VERSION);
  return response;
}

Result<v1::Ticket> Handle(const Call& call, const v1::CreateTicketRequest& request) {
  MUSTER_ASSIGN(const Duration life, ReadDuration("--for", request.pass_ms()));
  if (life > kLongestPassLife)
    return Fail(Code::kInvalid, "a sign-in can last at most {}d", kLongestPassLife.count());
  const Voucher ticket{.kind = Voucher::Kind::kTicket,
                       .expires_at = WallNow() + kTicketLife,
                       .pass_life = life > Duration(0) ? life : kUsualPassLife};
  v1::Ticket response;
  response.set_secret(call.site.keyring.Sign(ticket, call.caller));
  response.set_expires_unix_ms(ToUnixMillis(ticket.expires_at));
  if (!call.site.http.IsEverywhere()) response.set_http_host(call.site.http.ip);
  response.set_http_port(call.site.http.port);
  response.set_https(call.site.has_tls);
  return response;
}

Result<v1::Pass> Handle(const Call& call, const v1::SignInRequest& /*request*/) {
  const std::optional<Voucher>& ticket = call.caller.voucher;
  const Voucher pass{.expires_at = WallNow() + (ticket ? ticket->pass_life : kUsualPassLife)};
  v1::Pass response;
  response.set_secret(call.site.keyring.Sign(pass, call.caller));
  response.set_expires_unix_ms(ToUnixMillis(pass.expires_at));
  return response;
}

}  // namespace muster::server
