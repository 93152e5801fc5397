#include "blobs/s3/settings.h"

#include <re2/re2.h>

#include <cstdlib>

#include "base/file.h"
#include "blobs/s3/profile_file.h"
#include "http/url.h"

namespace muster::blobs::s3 {
namespace {

namespace fs = std::filesystem;

// What the two files say of the profile that is chosen.
struct Profile {
  std::string name;
  fs::path credentials_file;
  fs::path config_file;
  Section keys;
  fs::path file_of_credentials;  // Either of the two.

  [[nodiscard]] bool HasCredentials() const {
    return keys.contains("aws_access_key_id") || keys.contains("aws_secret_access_key");
  }
  [[nodiscard]] std::string operator[](const std::string& key) const {
    const auto found = keys.find(key);
    return found == keys.end() ? "" : found->second;
  }
};

std::string FirstOf(std::initializer_list<std::string> values) {
  for (const std::string& value : values) {
    if (!value.empty()) return value;
  }
  return "";
}

Result<Profile> ReadProfile(const Environment& env) {
  const std::string directory = env("HOME") + "/.aws/";
  Profile profile{
      .name = FirstOf({env("AWS_PROFILE"), "default"}),
      .credentials_file = FirstOf({env("AWS_SHARED_CREDENTIALS_FILE"), directory + "credentials"}),
      .config_file = FirstOf({env("AWS_CONFIG_FILE"), directory + "config"})};
  MUSTER_ASSIGN(auto credentials, ReadProfileFile(profile.credentials_file));
  MUSTER_ASSIGN(auto config, ReadProfileFile(profile.config_file));
  const std::string heading = "profile " + profile.name;
  if (profile.name != "default" && !credentials.contains(profile.name) &&
      !config.contains(heading)) {
    return Fail(Code::kInvalid, "AWS_PROFILE is {0}, but {1} has no [{0}] and {2} no [{3}]",
                profile.name, profile.credentials_file.string(), profile.config_file.string(),
                heading);
  }
  // A merge keeps what is already there.
  profile.keys = std::move(credentials[profile.name]);
  const bool has_own = profile.HasCredentials();
  profile.keys.merge(config[heading]);
  if (profile.name == "default") profile.keys.merge(config["default"]);
  profile.keys.merge(config["services " + profile["services"]]);
  const bool is_in_config = !has_own && profile.HasCredentials();
  profile.file_of_credentials = is_in_config ? profile.config_file : profile.credentials_file;
  return profile;
}

Result<> FindCredentials(const Environment& env, const Profile& profile, Settings& settings) {
  Credentials& found = settings.credentials;
  found = {.key_id = env("AWS_ACCESS_KEY_ID"),
           .secret = env("AWS_SECRET_ACCESS_KEY"),
           .session_token = env("AWS_SESSION_TOKEN")};
  settings.origin = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
  if (found.key_id.empty() && found.secret.empty()) {
    found = {.key_id = profile["aws_access_key_id"],
             .secret = profile["aws_secret_access_key"],
             .session_token = profile["aws_session_token"]};
    settings.origin = fmt::format("aws_access_key_id and aws_secret_access_key of [{}] in {}",
                                  profile.name, profile.file_of_credentials.string());
  }
  if (found.key_id.empty() && found.secret.empty()) {
    return Fail(Code::kInvalid,
                "there are no credentials for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                "or {}. Muster asks no metadata service, assumes no role and runs no "
                "credential_process",
                settings.origin);
  }
  if (found.key_id.empty() || found.secret.empty())
    return Fail(Code::kInvalid, "only one of {} is set; set both", settings.origin);
  if (!RE2::FullMatch(found.key_id + found.session_token, R"([^[:^graph:]"']+)") ||
      RE2::PartialMatch(found.secret, R"(^["'\s]|\s$)")) {
    return Fail(Code::kInvalid,
                "a quote, a space, a line ending or a character that is not ASCII is in {}, or in "
                "their session token; remove it",
                settings.origin);
  }
  return {};
}

Result<> FindEndpoint(const std::string& bucket, const Environment& env, const Profile& profile,
                      Settings& settings) {
  const std::string chosen = FirstOf({env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"),
                                      profile["s3.endpoint_url"], profile["endpoint_url"]});
  const std::string amazon = fmt::format("https://s3.{}.amazonaws.com{}", settings.region,
                                         settings.region.starts_with("cn-") ? ".cn" : "");
  const std::optional<http::Url> url = http::ParseUrl(FirstOf({chosen, amazon}));
  // It is not quoted, since it may hold a password.
  if (!url || !RE2::FullMatch(chosen, "[[:graph:]]*")) {
    return Fail(Code::kInvalid,
                "the S3 endpoint must be https://HOST[:PORT] or http://HOST[:PORT]; mend "
                "AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL, or endpoint_url in {}",
                profile.config_file.string());
  }
  const std::string style = FirstOf({profile["s3.addressing_style"], "auto"});
  if (style != "auto" && style != "path" && style != "virtual") {
    return Fail(Code::kInvalid,
                "addressing_style in {} is \"{}\", and must be auto, path or virtual",
                profile.config_file.string(), style);
  }
  // Amazon's certificate covers one more label, and no dots.
  const bool is_in_host = style == "virtual" || (style == "auto" && chosen.empty() &&
                                                 RE2::FullMatch(bucket, "[a-z0-9-]+"));
  settings.host = is_in_host ? bucket + "." + url->authority : url->authority;
  settings.path = is_in_host ? url->path : url->path + "/" + bucket;
  settings.peer.url = (url->has_tls ? "https://" : "http://") + settings.host;
  return {};
}

}  // namespace

Result<Location> Location::Parse(std::string_view url) {
  Location location;
  // Proxies and servers would tidy away a part that is empty, "." or "..".
  if (!RE2::FullMatch(std::string(url), R"(s3://([\w.-]+)((?:/[\w.=+@-]+)*)/*)", &location.bucket,
                      &location.prefix) ||
      RE2::PartialMatch(location.prefix, R"(/\.\.?(/|$))")) {
    return Fail(Code::kInvalid,
                "a place in S3 is written s3://BUCKET or s3://BUCKET/PREFIX, with letters, digits "
                "and any of _.=+@- between the slashes. The endpoint goes in AWS_ENDPOINT_URL, and "
                "the credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (!location.prefix.empty()) location.prefix = location.prefix.substr(1) + "/";
  return location;
}

std::string ReadVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? "" : value;
}

Result<Settings> FindSettings(const std::string& bucket, const Environment& environment) {
  MUSTER_ASSIGN(const Profile profile, ReadProfile(environment));
  Settings settings{.region = FirstOf({environment("AWS_REGION"), environment("AWS_DEFAULT_REGION"),
                                       profile["region"], "us-east-1"})};
  if (!RE2::FullMatch(settings.region, R"([\w-]+)")) {
    return Fail(Code::kInvalid,
                "the region is not a name such as us-east-1; mend AWS_REGION, or region in {}",
                profile.config_file.string());
  }
  MUSTER_TRY(FindCredentials(environment, profile, settings));
  MUSTER_TRY(FindEndpoint(bucket, environment, profile, settings));
  const std::string bundle = FirstOf({environment("AWS_CA_BUNDLE"), profile["ca_bundle"]});
  if (bundle.empty()) return settings;
  settings.peer.ca = ReadFile(bundle).value_or("");
  if (settings.peer.ca.contains("CERTIFICATE-----")) return settings;
  return Fail(Code::kInvalid,
              "no PEM certificate can be read from {}; mend AWS_CA_BUNDLE or ca_bundle", bundle);
}

}  // namespace muster::blobs::s3
