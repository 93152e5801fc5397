#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

// Zstandard streams, in flat memory.
namespace muster::blobs {

class Compressor {
 public:
  Compressor();
  // It may hold bytes back until the last piece, after which it can begin another stream.
  std::string Add(std::string_view piece, bool is_last);

 private:
  std::unique_ptr<ZSTD_CCtx_s, std::size_t (*)(ZSTD_CCtx_s*)> context_;
};

class Decompressor {
 public:
  using Sink = std::function<Result<>(std::string_view)>;

  Decompressor();
  // `sink` gets the plain bytes a little at a time, so it can stop a stream that expands too far.
  Result<> Add(std::string_view piece, const Sink& sink);
  // kInvalid if the stream was cut short.
  [[nodiscard]] Result<> Finish() const;

 private:
  std::unique_ptr<ZSTD_DCtx_s, std::size_t (*)(ZSTD_DCtx_s*)> context_;
  std::string buffer_;
  bool is_within_frame_ = false;
};

}  // namespace muster::blobs
