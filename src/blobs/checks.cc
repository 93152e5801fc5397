#include "blobs/checks.h"

#include <algorithm>
#include <charconv>

#include "blobs/digest.h"

namespace muster::blobs {
namespace {

constexpr std::size_t kChecksumDigits = 16;

class BytesReader final : public Cache::Reader {
 public:
  explicit BytesReader(std::string bytes) : bytes_(std::move(bytes)) {}

  Result<std::string> Read(std::int64_t offset, std::size_t size) override {
    return bytes_.substr(std::min<std::size_t>(offset, bytes_.size()), size);
  }

 private:
  const std::string bytes_;
};

class SourceReader final : public Cache::Reader {
 public:
  SourceReader(BlobId id, Source source, OnDamage on_damage)
      : id_(std::move(id)), source_(std::move(source)), on_damage_(std::move(on_damage)) {}

  Result<std::string> Read(std::int64_t offset, std::size_t size) override {
    if (offset >= id_.size) return "";
    size = std::min<std::size_t>(size, id_.size - offset);
    MUSTER_ASSIGN(std::string piece, source_(offset, size));
    if (piece.size() != size) return on_damage_();
    if (offset != digested_) return piece;
    digester_.Add(piece);
    digested_ += std::ssize(piece);
    if (digested_ < id_.size || digester_.Finish() == id_.hash) return piece;
    return on_damage_();
  }

 private:
  const BlobId id_;
  const Source source_;
  const OnDamage on_damage_;
  Digester digester_;
  std::int64_t digested_ = 0;
};

std::string ChecksumOf(std::string_view bytes) {
  return DigestOf(bytes).substr(0, kChecksumDigits);
}

}  // namespace

std::unexpected<Error> Absent(const BlobId& id) {
  return Fail(Code::kNotFound, "there is no blob {}: it was never uploaded, or was evicted",
              id.ToString());
}

Result<> CheckMatch(const BlobId& claimed, const BlobId& actual) {
  if (claimed == actual) return {};
  return Fail(Code::kInvalid,
              "the bytes that were sent as {} have the digest {}; did a file change meanwhile?",
              claimed.ToString(), actual.ToString());
}

Result<> CheckWithin(const BlobId& claimed, std::int64_t sent) {
  if (sent <= claimed.size) return {};
  return Fail(Code::kInvalid, "more bytes were sent than the digest {} has", claimed.ToString());
}

std::unique_ptr<Cache::Reader> ReaderOf(std::string bytes) {
  return std::make_unique<BytesReader>(std::move(bytes));
}

std::unique_ptr<Cache::Reader> CheckedReader(BlobId id, Source source, OnDamage on_damage) {
  return std::make_unique<SourceReader>(std::move(id), std::move(source), std::move(on_damage));
}

std::string SealEntry(std::string_view key, std::string_view value) {
  const std::string body = fmt::format("{}:{}{}", key.size(), key, value);
  return ChecksumOf(body) + body;
}

std::optional<Entry> UnsealEntry(std::string_view sealed) {
  const std::string_view body = sealed.substr(std::min(kChecksumDigits, sealed.size()));
  if (!sealed.starts_with(ChecksumOf(body))) return std::nullopt;
  std::size_t key_size = 0;
  std::from_chars(body.begin(), body.end(), key_size);
  const std::string_view both = body.substr(body.find(':') + 1);
  if (key_size > both.size()) return std::nullopt;
  return Entry{.key = std::string(both.substr(0, key_size)),
               .value = std::string(both.substr(key_size))};
}

}  // namespace muster::blobs
