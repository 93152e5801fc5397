#include "blobs/s3/upload.h"

#include <algorithm>

#include <absl/strings/numbers.h>

#include "base/limits.h"
#include "blobs/s3/xml.h"

namespace muster::blobs::s3 {
namespace {

// S3 takes up to 10,000 parts, of at least 5 MiB but for the last.
constexpr std::uint64_t kMostParts = 10'000;
constexpr std::uint64_t kUsualPartBytes = 8 * kMiB;

class S3Upload final : public Bucket::Upload {
 public:
  S3Upload(Service& service, std::string key, std::uint64_t size)
      : service_(service),
        key_(std::move(key)),
        size_(size),
        part_bytes_(std::max(kUsualPartBytes, (size / kMostParts) + 1)) {}
  // If S3 has just failed it, the caller should not wait for that again.
  ~S3Upload() override {
    if (!id_.empty() && !has_failed_) std::ignore = AbortUpload(service_, key_, id_);
  }

  Result<> Append(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == part_bytes_) {
        MUSTER_TRY(Noting(SendPart()));
      }
      const std::string_view piece = bytes.substr(0, part_bytes_ - part_.size());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
    return {};
  }

  Result<> Finish() override { return Noting(id_.empty() ? SendWhole() : Complete()); }

 private:
  Result<> Noting(Result<> outcome) {
    if (outcome) return outcome;
    has_failed_ = true;
    // Callers would take kNotFound for the absence of what they are storing.
    return Fail(Code::kUnavailable, outcome.error().message);
  }

  Result<> SendWhole() {
    MUSTER_TRY(service_.Send({.method = "PUT", .path = key_, .body = part_}));
    return {};
  }

  Result<> SendPart() {
    if (id_.empty()) {
      MUSTER_ASSIGN(const http::Response begun,
                    service_.Send({.method = "POST", .path = key_, .query = {{"uploads", ""}}}));
      id_ = Xml::Parse(begun.body).TextOf("UploadId");
      if (id_.empty()) return Fail(Code::kUnavailable, "S3 gave the upload of {} no id", key_);
    }
    const std::string number = std::to_string(parts_sent_ + 1);
    const Call call{.method = "PUT",
                    .path = key_,
                    .query = {{"partNumber", number}, {"uploadId", id_}},
                    .body = part_};
    MUSTER_ASSIGN(const http::Response sent, service_.Send(call));
    receipts_ += fmt::format("<Part>{}{}</Part>", Element("PartNumber", number),
                             Element("ETag", sent.Header("etag")));
    ++parts_sent_;
    part_.clear();
    return {};
  }

  Result<> Complete() {
    MUSTER_TRY(SendPart());
    const std::string body = fmt::format("<{0}>{1}</{0}>", "CompleteMultipartUpload", receipts_);
    const Result<http::Response> completed =
        service_.Send({.method = "POST",
                       .path = key_,
                       .query = {{"uploadId", id_}},
                       .headers = {{"content-type", "application/xml"}},
                       .body = body});
    // The upload is gone if a try whose answer was lost has completed it.
    if (!completed &&
        (completed.error().code != Code::kNotFound || SizeOf(service_, key_) != size_))
      return std::unexpected(completed.error());
    id_.clear();
    return {};
  }

  Service& service_;
  const std::string key_;
  const std::uint64_t size_;
  const std::uint64_t part_bytes_;
  std::string part_;
  std::string id_;  // While a multipart upload is open.
  std::string receipts_;
  int parts_sent_ = 0;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Bucket::Upload> BeginUpload(Service& service, std::string key, std::uint64_t size) {
  return std::make_unique<S3Upload>(service, std::move(key), size);
}

Result<> AbortUpload(Service& service, const std::string& key, const std::string& id) {
  const Result<http::Response> aborted =
      service.Send({.method = "DELETE", .path = key, .query = {{"uploadId", id}}});
  if (aborted || aborted.error().code == Code::kNotFound) return {};
  return std::unexpected(aborted.error());
}

Result<std::uint64_t> SizeOf(Service& service, const std::string& key) {
  MUSTER_ASSIGN(const http::Response head, service.Send({.method = "HEAD", .path = key}));
  if (std::uint64_t size = 0; absl::SimpleAtoi(head.Header("content-length"), &size)) return size;
  return Fail(Code::kUnavailable, "S3 did not tell the size of {}", key);
}

}  // namespace muster::blobs::s3
