#include "blobs/s3/s3_bucket.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>

#include <absl/strings/escaping.h>
#include <absl/time/time.h>
#include <openssl/evp.h>
#include <openssl/md5.h>

#include "blobs/s3/upload.h"
#include "blobs/s3/xml.h"

namespace muster::blobs::s3 {
namespace {

// The most that DeleteObjects takes.
constexpr std::size_t kKeysInRemoval = 1000;

// What has no time that can be read is never old.
WallTime TimeIn(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return WallTime::max();
  return WallTime(Duration(absl::ToUnixMicros(time)));
}

std::string ContentMd5(std::string_view body) {
  std::array<unsigned char, MD5_DIGEST_LENGTH> sum{};
  EVP_Digest(body.data(), body.size(), sum.data(), nullptr, EVP_md5(), nullptr);
  return absl::Base64Escape(std::string(sum.begin(), sum.end()));
}

class S3Bucket final : public Bucket {
 public:
  S3Bucket(Location location, Settings settings, Options options)
      : location_(std::move(location)),
        service_(location_.bucket, std::move(settings), std::move(options)) {}

  Result<std::unique_ptr<Upload>> Begin(const std::string& key, std::uint64_t size) override {
    return BeginUpload(service_, location_.prefix + key, size);
  }

  Result<std::uint64_t> Size(const std::string& key) override {
    return SizeOf(service_, location_.prefix + key);
  }

  Result<std::string> Read(const std::string& key, std::uint64_t offset,
                           std::size_t size) override {
    // A range cannot be empty.
    const std::uint64_t last = offset + std::max<std::size_t>(size, 1) - 1;
    const Call call{.path = location_.prefix + key,
                    .headers = {{"range", fmt::format("bytes={}-{}", offset, last)}}};
    MUSTER_ASSIGN(http::Response response, service_.Send(call));
    if (response.status == 416) return "";
    // A server may ignore the range.
    if (response.status != 206) response.body.erase(0, offset);
    response.body.resize(std::min(response.body.size(), size));
    return std::move(response.body);
  }

  Result<> Remove(std::span<const std::string> keys) override {
    if (keys.size() == 1) {
      const auto removed = service_.Send({.method = "DELETE", .path = location_.prefix + keys[0]});
      if (removed || removed.error().code == Code::kNotFound) return {};
      return std::unexpected(removed.error());
    }
    for (std::size_t done = 0; done < keys.size(); done += kKeysInRemoval) {
      MUSTER_TRY(RemoveTogether(keys.subspan(done, std::min(kKeysInRemoval, keys.size() - done))));
    }
    return {};
  }

  Result<> List(const std::string& directory, const Visitor& visit) override {
    Call call{.query = {{"list-type", "2"}, {"prefix", location_.prefix + directory + "/"}}};
    while (true) {
      MUSTER_ASSIGN(const http::Response response, service_.Send(call));
      const Xml page = Xml::Parse(response.body);
      std::vector<Object> objects;
      for (const Xml& entry : page.children) {
        const std::string key = entry.TextOf("Key");
        if (entry.name != "Contents" || !key.starts_with(call.query["prefix"])) continue;
        objects.push_back({.key = key.substr(location_.prefix.size()),
                           .written_at = TimeIn(entry.TextOf("LastModified"))});
      }
      MUSTER_TRY(visit(objects));
      const std::string next = page.TextOf("NextContinuationToken");
      if (page.TextOf("IsTruncated") != "true" || next.empty()) return {};
      call.query["continuation-token"] = next;
    }
  }

  // The first thousand will do, since it is called again and again.
  Result<> DropUploadsBefore(WallTime time) override {
    const Call call{.query = {{"uploads", ""}, {"prefix", location_.prefix}}};
    MUSTER_ASSIGN(const http::Response response, service_.Send(call));
    const Xml page = Xml::Parse(response.body);
    for (const Xml& upload : page.children) {
      const std::string key = upload.TextOf("Key");
      if (upload.name != "Upload" || !IsOurs(key)) continue;
      MUSTER_ASSIGN(const WallTime begun_at, StartOf(upload));
      if (begun_at >= time) continue;
      MUSTER_TRY(AbortUpload(service_, key, upload.TextOf("UploadId")));
    }
    return {};
  }

  [[nodiscard]] std::string PlaceOf(const std::string& key) const override {
    return fmt::format("s3://{}/{}{}", location_.bucket, location_.prefix, key);
  }

 private:
  // Other programs may use the bucket too. All of ours that can be large are named by a digest.
  [[nodiscard]] bool IsOurs(const std::string& key) const {
    static const RE2 named_by_digest("(objects/)?[0-9a-f]{2}/[0-9a-f]{64}.+");
    return key.starts_with(location_.prefix) &&
           RE2::FullMatch(key.substr(location_.prefix.size()), named_by_digest);
  }

  // SeaweedFS lists no time for an upload, but has one for each part.
  Result<WallTime> StartOf(const Xml& upload) {
    if (const std::string time = upload.TextOf("Initiated"); !time.empty()) return TimeIn(time);
    const Result<http::Response> response =
        service_.Send({.path = upload.TextOf("Key"),
                       .query = {{"max-parts", "1"}, {"uploadId", upload.TextOf("UploadId")}}});
    if (!response && response.error().code != Code::kNotFound)
      return std::unexpected(response.error());
    const Xml parts = Xml::Parse(response ? response->body : "");
    const auto first = std::ranges::find(parts.children, "Part", &Xml::name);
    return TimeIn(first == parts.children.end() ? "" : first->TextOf("LastModified"));
  }

  Result<> RemoveTogether(std::span<const std::string> keys) {
    std::string body = "<Delete><Quiet>true</Quiet>";
    for (const std::string& key : keys)
      body += fmt::format("<Object>{}</Object>", Element("Key", location_.prefix + key));
    body += "</Delete>";
    const Call call{
        .method = "POST",
        .query = {{"delete", ""}},
        .headers = {{"content-md5", ContentMd5(body)}, {"content-type", "application/xml"}},
        .body = body};
    MUSTER_ASSIGN(const http::Response response, service_.Send(call));
    const Xml outcome = Xml::Parse(response.body);
    for (const Xml& each : outcome.children) {
      if (each.name != "Error" || each.TextOf("Code") == "NoSuchKey") continue;
      return Fail(Code::kUnavailable, "cannot delete s3://{}/{}: {} ({})", location_.bucket,
                  each.TextOf("Key"), each.TextOf("Code"), each.TextOf("Message"));
    }
    return {};
  }

  const Location location_;
  Service service_;
};

}  // namespace

Result<std::unique_ptr<Bucket>> OpenBucket(std::string_view url, Options options) {
  MUSTER_ASSIGN(Location location, Location::Parse(url));
  MUSTER_ASSIGN(Settings settings, FindSettings(location.bucket, options.environment));
  return std::make_unique<S3Bucket>(std::move(location), std::move(settings), std::move(options));
}

}  // namespace muster::blobs::s3
