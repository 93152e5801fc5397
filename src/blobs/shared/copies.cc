#include "blobs/shared/copies.h"

#include <algorithm>

namespace muster::blobs::shared {
namespace {

using ReaderPtr = std::unique_ptr<Cache::Reader>;

class CopyingReader final : public Cache::Reader {
 public:
  CopyingReader(ReaderPtr original, std::int64_t size, Copies::Draft draft)
      : original_(std::move(original)), size_(size), draft_(std::move(draft)) {}

  Result<std::string> Read(std::int64_t offset, std::size_t size) override {
    Result<std::string> piece = original_->Read(offset, size);
    if (!piece || offset != copied_) return piece;
    draft_.Append(*piece);
    copied_ += std::ssize(*piece);
    if (copied_ == size_) draft_.Commit();
    return piece;
  }

 private:
  const ReaderPtr original_;
  const std::int64_t size_;
  Copies::Draft draft_;
  std::int64_t copied_ = 0;
};

// A copy that turns out to be damaged has been dropped, but the blob is not lost.
class CopyReader final : public Cache::Reader {
 public:
  CopyReader(ReaderPtr copy, ReaderPtr original)
      : copy_(std::move(copy)), original_(std::move(original)) {}

  Result<std::string> Read(std::int64_t offset, std::size_t size) override {
    if (!copy_) return original_->Read(offset, size);
    if (Result<std::string> piece = copy_->Read(offset, size)) {
      has_given_ = true;
      return piece;
    }
    if (has_given_)
      return Fail(Code::kUnavailable, "this server's copy of the blob was damaged; read it again");
    copy_.reset();
    return original_->Read(offset, size);
  }

 private:
  ReaderPtr copy_;
  const ReaderPtr original_;
  bool has_given_ = false;
};

}  // namespace

void Copies::Draft::Append(std::string_view bytes) {
  if (writer_ && !writer_->Append(bytes)) writer_.reset();
}

void Copies::Draft::Commit() {
  if (const auto writer = std::move(writer_)) std::ignore = writer->Commit();
}

Copies::Copies(std::unique_ptr<Cache> cache) : cache_(std::move(cache)) {
  cache_->SetKeeper([](const auto& /*keep*/) { return Result<>(); });
}

void Copies::Add(std::span<const Cache::Blob> blobs) {
  std::vector<Cache::Blob> wanted;
  std::ranges::copy_if(blobs, std::back_inserter(wanted),
                       [&](const Cache::Blob& blob) { return IsWanted(blob.id); });
  cache_->Put(wanted);
}

Copies::Draft Copies::Begin(const BlobId& id) {
  return Draft(IsWanted(id) ? cache_->OpenWriter(id).value_or(nullptr) : nullptr);
}

ReaderPtr Copies::Open(const BlobId& id, ReaderPtr original) {
  if (Result<ReaderPtr> copy = cache_->OpenReader(id))
    return std::make_unique<CopyReader>(*std::move(copy), std::move(original));
  return std::make_unique<CopyingReader>(std::move(original), id.size, Begin(id));
}

}  // namespace muster::blobs::shared
