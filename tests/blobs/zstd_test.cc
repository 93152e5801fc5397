#include "blobs/zstd.h"

#include "blobs/cache_fixture.h"

namespace muster::blobs {
namespace {

Result<std::string> Unpack(std::string_view packed, std::size_t step) {
  std::string plain;
  Decompressor decompressor;
  for (std::size_t at = 0; at < packed.size(); at += step) {
    MUSTER_TRY(decompressor.Add(packed.substr(at, step), [&](std::string_view piece) {
      plain += piece;
      return Result<>();
    }));
  }
  MUSTER_TRY(decompressor.Finish());
  return plain;
}

TEST(Zstd, AStreamComesBackHoweverItIsCut) {
  Compressor compressor;
  for (const std::string& half : {std::string(), std::string(128 * kKiB, 'a'), Bytes(kLarge, 1)}) {
    std::string packed = compressor.Add(half, false);
    packed += compressor.Add(half, true);
    for (const std::size_t step : {std::size_t{1}, std::size_t{1000}, packed.size()}) {
      EXPECT_EQ(Unpack(packed, step).value(), half + half);
    }
    EXPECT_EQ(Unpack(packed + packed, kMiB).value().size(), 4 * half.size());
  }
}

TEST(Zstd, WhatIsCutShortOrIsNotZstdOrWantsAHugeWindowIsInvalid) {
  const std::string packed = Compressor().Add("some text", true);
  // A frame's header, with a window of 1 GiB, and then an empty last block.
  const std::string greedy("\x28\xb5\x2f\xfd\x00\xa0\x01\x00\x00", 9);
  for (const std::string& bad : {packed.substr(0, packed.size() - 1), packed + "junk!", greedy}) {
    EXPECT_EQ(CodeOf(Unpack(bad, 1)), Code::kInvalid);
  }
}

TEST(Zstd, ASinkCanStopAStreamThatExpandsTooFar) {
  std::size_t taken = 0;
  const auto refuse = [&](std::string_view piece) -> Result<> {
    taken += piece.size();
    return Fail(Code::kConflict, "enough");
  };
  const std::string packed = Compressor().Add(std::string(16 * kMiB, '\0'), true);
  EXPECT_EQ(CodeOf(Decompressor().Add(packed, refuse)), Code::kConflict);
  EXPECT_LE(taken, 128 * kKiB);
}

}  // namespace
}  // namespace muster::blobs
