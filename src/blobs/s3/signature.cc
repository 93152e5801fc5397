#include "blobs/s3/signature.h"

#include <array>

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include "blobs/digest.h"
#include "http/url.h"

namespace muster::blobs::s3 {
namespace {

constexpr const char* kAlgorithm = "AWS4-HMAC-SHA256";

std::string Hmac(const std::string& key, const std::string& text) {
  const std::basic_string<unsigned char> bytes(text.begin(), text.end());
  std::array<unsigned char, SHA256_DIGEST_LENGTH> code{};
  MUSTER_CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes.data(),
                    bytes.size(), code.data(), nullptr) != nullptr);
  return {code.begin(), code.end()};
}

std::string QueryOf(const Call& call) {
  std::map<std::string, std::string> escaped;
  for (const auto& [name, value] : call.query) escaped[http::Escape(name)] = http::Escape(value);
  return absl::StrJoin(escaped, "&", absl::PairFormatter("="));
}

}  // namespace

http::Request Sign(const Call& call, const std::string& host, const std::string& region,
                   const Credentials& credentials, WallTime now) {
  const std::string path = absl::StrReplaceAll(http::Escape(call.path), {{"%2F", "/"}});
  const std::string query = QueryOf(call);
  const std::string body_digest = DigestOf(call.body);
  const std::string time = absl::FormatTime(
      "%Y%m%dT%H%M%SZ", absl::FromUnixMillis(ToUnixMillis(now)), absl::UTCTimeZone());
  const std::string day = time.substr(0, time.find('T'));

  http::Headers headers = call.headers;
  headers["host"] = host;
  headers["x-amz-content-sha256"] = body_digest;
  headers["x-amz-date"] = time;
  if (!credentials.session_token.empty())
    headers["x-amz-security-token"] = credentials.session_token;
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }

  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", call.method, path, query, lines, names, body_digest);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string key =
      Hmac(Hmac(Hmac(Hmac("AWS4" + credentials.secret, day), region), "s3"), "aws4_request");
  const std::string signature =
      Hmac(key, fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, scope, DigestOf(canonical)));
  headers["authorization"] =
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm,
                  credentials.key_id, scope, names, absl::BytesToHexString(signature));
  return {.method = call.method,
          .target = query.empty() ? path : path + "?" + query,
          .headers = std::move(headers),
          .body = call.body};
}

}  // namespace muster::blobs::s3
