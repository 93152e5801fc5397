#include <functional>

#include <absl/strings/str_join.h>

#include "cli/commands/commands.h"
#include "cli/formats/fields.h"
#include "cli/formats/values.h"
#include "cli/listing.h"
#include "cli/queries.h"
#include "config/queue_file.h"

namespace muster::cli {
namespace {

const char* NameOf(v1::Role role) {
  switch (role) {
    case v1::ROLE_WORKER: return "worker";
    case v1::ROLE_ADMIN: return "admin";
    default: return "user";
  }
}

Result<v1::Role> ParseRole(std::string_view text) {
  for (const v1::Role role : {v1::ROLE_USER, v1::ROLE_WORKER, v1::ROLE_ADMIN}) {
    if (text == NameOf(role)) return role;
  }
  return Fail(Code::kInvalid, "'{}' is not user, worker or admin", text);
}

Result<std::string> ParseUser(std::string_view text) {
  if (config::IsUserName(text)) return ParseLabel(text);
  return Fail(Code::kInvalid,
              "'{}' is not a user's name: a letter or _, then letters, digits or any of :#/_.@-",
              text);
}

Result<std::string> ParseGroup(std::string_view text) {
  if (config::IsGroupName(text)) return ParseLabel(text);
  return Fail(Code::kInvalid,
              "'{}' is not a group's name: a letter or _, then letters, digits or any of :_.-",
              text);
}

Json TokenJson(const v1::Token& token) {
  return Json::Object({{"id", token.id()},
                       {"user", token.user()},
                       {"groups", Json::Array(token.groups(), std::identity())},
                       {"role", NameOf(token.role())},
                       {"write_cache", token.writes_cache()},
                       {"created", Timestamp(token.created_unix_ms())}});
}

Row TokenRow(const v1::Token& token) {
  return {token.id(), token.user(),
          fmt::format("{}{}", NameOf(token.role()), token.writes_cache() ? "+write-cache" : ""),
          absl::StrJoin(token.groups(), ","), Timestamp(token.created_unix_ms()).value_or("")};
}

Result<int> Create(const Context& context, const v1::CreateTokenRequest& request) {
  MUSTER_ASSIGN(const v1::CreateTokenResponse made, Connect(context).CreateToken(request));
  if (!context.json) {
    Remark("this is shown only now; `muster token revoke {}` ends it", made.token().id());
  }
  return context.Answer(TokenJson(made.token()).Add("token", made.secret()), made.secret());
}

Command TokenCreateCommand() {
  Command command{.name = "create",
                  .summary = "Make a token, and print it; the server keeps only its hash",
                  .examples = R"(muster token create --user ana --group web --group oncall
MUSTER_TOKEN=$(muster token create --user rack7 --role worker) muster worker)"};
  v1::CreateTokenRequest& request = command.Runs(Create);
  request.set_role(v1::ROLE_USER);
  command.Option("--user", "U", "Whose it is, as ACLs and limits name them",
                 Into(*request.mutable_user(), ParseUser));
  command.Option("--group", "G", "A group that they are in; repeatable",
                 Parsed(ParseGroup, [&](const std::string& group) { request.add_groups(group); }));
  command.Option("--role", "user|worker|admin", "What it may do (user)",
                 Into(request, &v1::CreateTokenRequest::set_role, ParseRole));
  command.Switch("--write-cache", "It may store build results that it made itself",
                 [&] { request.set_writes_cache(true); });
  command.checks.emplace_back([&]() -> Result<> {
    if (request.user().empty()) return Fail(Code::kInvalid, "say whose it is, with --user");
    return {};
  });
  return command;
}

Result<int> ListTokens(const Context& context) {
  MUSTER_ASSIGN(const v1::ListTokensResponse response, Connect(context).ListTokens({}));
  Listing listing(context, {"ID", "USER", "ROLE", "GROUPS", "CREATED"});
  MUSTER_TRY(listing.PrintPage(response.tokens(), TokenJson, TokenRow));
  return listing.Finish("no tokens but the one in server.json; `muster token create` makes one");
}

Command TokenListCommand() {
  return {.name = "list",
          .summary = "List tokens, without their secrets",
          .examples = R"(muster token list
muster token list --json | jq -r 'select(.user == "ana").id')",
          .action = ListTokens};
}

Result<int> Revoke(const Context& context, const v1::RevokeTokenRequest& request) {
  MUSTER_ASSIGN(const v1::Token token, Connect(context).RevokeToken(request));
  return context.Answer(TokenJson(token),
                        fmt::format("token {} of {} is revoked", token.id(), token.user()));
}

Command TokenRevokeCommand() {
  Command command{.name = "revoke",
                  .summary = "End a token, and the calls that are using it",
                  .examples = R"(muster token revoke 3f9c2a71716617c6
muster token revoke "$LEAKED")"};
  command.Argument("TOKEN", "An id from `muster token list`, or the token itself",
                   Into(*command.Runs(Revoke).mutable_token(), ParseName));
  return command;
}

}  // namespace

Command TokenCommand() {
  Command group{.name = "token",
                .summary = "Create, list and revoke the tokens of users and workers",
                .examples = R"(muster token create --user ana --group web
muster token list
muster token revoke 3f9c2a71716617c6)"};
  for (const auto make : {TokenCreateCommand, TokenListCommand, TokenRevokeCommand}) {
    group.Add(make());
  }
  return group;
}

}  // namespace muster::cli
