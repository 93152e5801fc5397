#include "blobs/zstd.h"

#include <zstd.h>

namespace muster::blobs {
namespace {

// The fastest, since a blob is compressed anew for each reader.
constexpr int kLevel = 1;
// A sender chooses its window, and we must hold that much: 32 MiB is enough up to level 20.
constexpr int kMaxWindowLog = 25;

}  // namespace

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  MUSTER_CHECK(context_ != nullptr);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
}

std::string Compressor::Add(std::string_view piece, bool is_last) {
  std::string packed;
  ZSTD_inBuffer in{.src = piece.data(), .size = piece.size(), .pos = 0};
  for (std::size_t held = 0;;) {
    const std::size_t done = packed.size();
    packed.resize(done + ZSTD_compressBound(in.size - in.pos) + held);
    ZSTD_outBuffer out{.dst = packed.data(), .size = packed.size(), .pos = done};
    held = ZSTD_compressStream2(context_.get(), &out, &in, is_last ? ZSTD_e_end : ZSTD_e_continue);
    MUSTER_CHECK(ZSTD_isError(held) == 0);
    packed.resize(out.pos);
    if (is_last ? held == 0 : in.pos == in.size) return packed;
  }
}

Decompressor::Decompressor()
    : context_(ZSTD_createDCtx(), ZSTD_freeDCtx), buffer_(ZSTD_DStreamOutSize(), '\0') {
  MUSTER_CHECK(context_ != nullptr);
  ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
}

Result<> Decompressor::Add(std::string_view piece, const Sink& sink) {
  ZSTD_inBuffer in{.src = piece.data(), .size = piece.size(), .pos = 0};
  for (bool has_more = !piece.empty(); has_more;) {
    ZSTD_outBuffer out{.dst = buffer_.data(), .size = buffer_.size(), .pos = 0};
    const std::size_t hint = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(hint) != 0) {
      return Fail(Code::kInvalid, "the bytes are not zstd with a window of at most 32 MiB: {}",
                  ZSTD_getErrorName(hint));
    }
    is_within_frame_ = hint != 0;
    if (out.pos > 0) {
      MUSTER_TRY(sink({buffer_.data(), out.pos}));
    }
    has_more = in.pos < in.size || (is_within_frame_ && out.pos == out.size);
  }
  return {};
}

Result<> Decompressor::Finish() const {
  if (is_within_frame_) return Fail(Code::kInvalid, "the zstd stream ends within a frame");
  return {};
}

}  // namespace muster::blobs
