#include "blobs/s3/service.h"

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "blobs/s3/xml.h"
#include "http/backoff.h"

namespace muster::blobs::s3 {
namespace {

// No try begins later than this. Whoever is waiting will ask again.
constexpr Duration kLongestCall = std::chrono::seconds(30);
constexpr Duration kLongestPause = std::chrono::seconds(5);
constexpr std::size_t kMostIdle = 64;
constexpr std::size_t kMostQuoted = 300;

// An answer that is not a success.
struct Refusal {
  int status = 0;
  std::string code;  // A proxy's has none.
  std::string message;
  std::string region;  // The bucket's, if it is told.

  [[nodiscard]] bool IsOfAbsence() const {
    return status == 404 && (code == "NoSuchKey" || code == "NoSuchUpload");
  }
  [[nodiscard]] bool MayPass() const {
    return status == 200 || status == 408 || status == 429 || (status >= 500 && status != 501) ||
           code == "RequestTimeout" || code == "OperationAborted";
  }
};

std::optional<Refusal> RefusalIn(const http::Response& response, const Call& call) {
  const bool is_success = response.status / 100 == 2 || response.status == 416;
  // The end of a multipart upload can fail after its 200 has been sent.
  if (is_success && call.method != "POST") return std::nullopt;
  // Its answer has no body. Any other bare 404 may be a proxy's, and says nothing of the key.
  if (response.status == 404 && call.method == "HEAD")
    return Refusal{.status = 404, .code = "NoSuchKey"};
  const Xml body = Xml::Parse(response.body);
  if (is_success && !body.name.empty() && body.name != "Error") return std::nullopt;
  // The rest of it may quote the request, with its session token.
  return Refusal{.status = response.status,
                 .code = body.TextOf("Code").substr(0, kMostQuoted),
                 .message = body.TextOf("Message").substr(0, kMostQuoted),
                 .region = std::max(response.Header("x-amz-bucket-region"), body.TextOf("Region"))};
}

std::string CureFor(const Refusal& refusal, const Settings& settings) {
  if (!refusal.region.empty() && refusal.region != settings.region)
    return "set AWS_REGION to " + refusal.region;
  if (refusal.code == "NoSuchBucket") return "create the bucket, or name another in --blobs";
  if (refusal.code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (refusal.code == "ExpiredToken") return "renew " + settings.origin;
  if (refusal.status == 401 || refusal.status == 403 || refusal.code == "InvalidToken") {
    return fmt::format("check {}, and that they may list the bucket, and get, put and delete in it",
                       settings.origin);
  }
  return refusal.MayPass() ? "try again later" : "check AWS_ENDPOINT_URL and AWS_REGION";
}

Error Explain(const Refusal& refusal, const Settings& settings, const std::string& what) {
  if (refusal.IsOfAbsence())
    return {.code = Code::kNotFound, .message = fmt::format("cannot {}: it is not there", what)};
  const std::string words =
      refusal.code.empty() ? "" : fmt::format(" {} ({})", refusal.code, refusal.message);
  return {.code = Code::kUnavailable,
          .message = fmt::format("cannot {}: {} answers {}{}; {}", what, settings.peer.url,
                                 refusal.status, words, CureFor(refusal, settings))};
}

Error Explain(const Error& silence, const std::string& what) {
  return {.code = Code::kUnavailable,
          .message = fmt::format("cannot {}: {}; {}", what, silence.message,
                                 silence.message.contains("certificate")
                                     ? "name its authority's file in AWS_CA_BUNDLE"
                                     : "check that it is up, and AWS_ENDPOINT_URL")};
}

}  // namespace

Result<http::Response> Service::Send(const Call& call) {
  const std::string what = fmt::format("{} s3://{}/{}", call.method, bucket_, call.path);
  const MonoTime deadline = MonoNow() + kLongestCall;
  http::Backoff backoff;
  for (int tries = 1;; ++tries) {
    const Settings settings = CurrentSettings();
    Result<http::Response> response = SendOnce(call, settings);
    const std::optional<Refusal> refusal = response ? RefusalIn(*response, call) : std::nullopt;
    if (response && !refusal) return response;
    const bool may_help = !refusal || refusal->MayPass() ||
                          (!refusal->IsOfAbsence() && RenewCredentials(settings.credentials));
    if (!may_help || tries >= options_.tries || MonoNow() > deadline ||
        options_.stop.stop_requested()) {
      return std::unexpected(refusal ? Explain(*refusal, settings, what)
                                     : Explain(response.error(), what));
    }
    const Duration asked = response ? response->RetryAfter() : Duration(0);
    backoff.Pause(std::min(asked, kLongestPause), options_.stop);
  }
}

Settings Service::CurrentSettings() {
  const std::scoped_lock lock(mutex_);
  return settings_;
}

Result<http::Response> Service::SendOnce(Call call, const Settings& settings) {
  const bool is_root = call.path.empty() && !settings.path.empty();
  call.path = is_root ? settings.path : settings.path + "/" + call.path;
  http::Request request =
      Sign(call, settings.host, settings.region, settings.credentials, WallNow());
  request.patience = options_.patience;

  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(http::MakeClient(options_.stop));
  std::unique_ptr<http::Client> client = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  Result<http::Response> response = client->Send(settings.peer, request);
  lock.lock();
  if (response && idle_.size() < kMostIdle) idle_.push_back(std::move(client));
  // What became of this connection has probably become of them all.
  if (!response) idle_.clear();
  return response;
}

bool Service::RenewCredentials(const Credentials& refused) {
  const Result<Settings> fresh = FindSettings(bucket_, options_.environment);
  if (!fresh || fresh->credentials == refused) return false;
  const std::scoped_lock lock(mutex_);
  settings_.credentials = fresh->credentials;
  return true;
}

}  // namespace muster::blobs::s3
