#include "blobs/cache_fixture.h"

namespace muster::blobs {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Evicting : public EitherSize {};
INSTANTIATE_TEST_SUITE_P(Cache, Evicting, EitherSize::Cases(), EitherSize::NameOf);

class Rounds : public EachBacking {};
INSTANTIATE_TEST_SUITE_P(Cache, Rounds, testing::ValuesIn(AllBackings()),
                         testing::PrintToStringParamName());

TEST_P(Evicting, TheLeastRecentlyUsedGoAndEveryKindOfUseCountsAcrossARestart) {
  Open(RoomFor(10));
  const std::vector<BlobId> ids = PutMany(10, BlobSize());
  ASSERT_TRUE(cache_->FindMissing({&ids[0], 1}) && cache_->Get(ids[1]));
  Open(RoomFor(10));
  ASSERT_TRUE(cache_->OpenReader(ids[2]) && TryPut(cache_->Peek(ids[4]).value()));
  EXPECT_EQ(Held(ids), "xxxxxxxxxx");
  PutNew(BlobSize());
  EXPECT_EQ(Held(ids), "xxx.x.xxxx");
  PutMany(6, BlobSize());
  EXPECT_EQ(Held(ids), "..x.x.....");
}

TEST_P(Evicting, WhatIsKeptStaysUntilItIsNot) {
  Open(RoomFor(10));
  const std::vector<BlobId> ids = pinned_ = PutMany(6, BlobSize());
  PutMany(20, BlobSize());
  EXPECT_EQ(Held(ids), "xxxxxx");
  pinned_.clear();
  PutMany(10, BlobSize());
  EXPECT_EQ(Held(ids), "......");
}

TEST_P(Evicting, WhatIsUsedDuringARoundOutlastsIt) {
  Open(RoomFor(10));
  const std::vector<BlobId> ids = PutMany(10, BlobSize());
  cache_->SetKeeper([&](const auto& /*keep*/) {
    EXPECT_TRUE(cache_->FindMissing({&ids[0], 1}) && cache_->Peek(ids[1]));
    return Result<>();
  });
  PutNew(BlobSize());
  EXPECT_EQ(Held(ids), "x..xxxxxxx");
}

TEST_P(Evicting, WhenAllIsKeptUploadsAreRefusedAndTheKeeperIsAskedOnce) {
  Open(RoomFor(3), std::chrono::hours(1));
  pinned_ = PutMany(3, BlobSize());
  for (unsigned i = 0; i < 20; ++i) {
    const Error error = TryPut(Bytes(BlobSize(), 100 + i)).error();
    EXPECT_EQ(error.code, Code::kExhausted);
    EXPECT_THAT(error.message, AllOf(HasSubstr("live tasks"), HasSubstr("--max-blobs")));
    EXPECT_GT(error.retry_after.count(), 0);
  }
  EXPECT_EQ(rounds_, 1);
  EXPECT_EQ(Held(pinned_), "xxx");
}

TEST_P(Evicting, NothingGoesWithoutAKeepersWord) {
  Open(RoomFor(2));
  const std::vector<BlobId> ids = PutMany(2, BlobSize());
  cache_->SetKeeper(nullptr);
  EXPECT_EQ(CodeOf(TryPut(Bytes(BlobSize(), 100))), Code::kExhausted);
  cache_->SetKeeper([](const auto& /*keep*/) { return Fail(Code::kUnavailable, "still loading"); });
  EXPECT_THAT(TryPut(Bytes(BlobSize(), 100)).error().message, HasSubstr("still loading"));
  EXPECT_EQ(Held(ids), "xx");
}

TEST_P(Evicting, ABlobThatCouldNeverFitIsRefusedAtOnce) {
  Open(RoomFor(2));
  const std::vector<BlobId> ids = PutMany(2, BlobSize());
  const std::string huge = Bytes(3 * BlobSize(), 100);
  for (const Error& error : {TryPut(huge).error(), cache_->OpenWriter(BlobId::Of(huge)).error()}) {
    EXPECT_EQ(error.code, Code::kInvalid);
    EXPECT_THAT(error.message, AllOf(HasSubstr("too small"), HasSubstr("--max-blobs")));
  }
  EXPECT_TRUE(cache_->OpenWriter(BlobId::Of(Bytes(2 * BlobSize(), 100))));
  EXPECT_EQ(Held(ids), "xx");
}

TEST_P(Evicting, AReaderOutlastsItsBlob) {
  Open(RoomFor(2));
  const BlobId id = PutNew(BlobSize());
  const auto reader = cache_->OpenReader(id).value();
  PutMany(3, BlobSize());
  ASSERT_EQ(Held({id}), ".");
  EXPECT_EQ(BlobId::Of(reader->Read(0, BlobSize()).value()), id);
}

TEST_P(Evicting, ALowerCapacityHoldsFromTheNextUploadAndTheDiskGetsTheRestBack) {
  Open();
  const std::vector<BlobId> ids = PutMany(40, BlobSize());
  Open(RoomFor(5));
  PutNew(BlobSize());
  EXPECT_EQ(Held(ids), std::string(37, '.') + "xxx");
  cache_.reset();
  EXPECT_EQ(CountFiles(), BlobSize() == kLarge ? 4 : 0);
  EXPECT_LT(bucket_ ? 0 : BytesIn(""), RoomFor(5) + (32 * 1024));
}

TEST_P(Rounds, AreRare) {
  Open(100 * kSmall);
  PutMany(300, kSmall);
  EXPECT_GE(rounds_, 15);
  EXPECT_LE(rounds_, 21);
}

TEST_P(Rounds, OneGoesOnPastThousandsThatAreKeptAndABatchMayExceedWhatIsLeft) {
  Open(500'000);
  std::vector<std::string> texts(9000);
  std::vector<Cache::Blob> blobs;
  for (std::string& text : texts) {
    text = std::to_string(blobs.size());
    blobs.push_back({BlobId::Of(text), text});
  }
  for (int i = 0; i < 2500; ++i) pinned_.push_back(blobs[i].id);
  for (const Result<>& answer : cache_->Put(blobs)) ASSERT_TRUE(answer) << answer.error().message;
  EXPECT_EQ(Held(pinned_), std::string(2500, 'x'));
  EXPECT_EQ(Held({blobs[2500].id, blobs.back().id}), ".x");
}

TEST_F(CacheTest, ARoundAmongManyTinyBlobsStopsEarlyButNotBeforeThereIsRoom) {
  Open();
  std::vector<std::string> texts(70'000);
  std::vector<Cache::Blob> blobs;
  for (std::string& text : texts) {
    text = fmt::format("{:72}", blobs.size());  // With its row, it counts for 200 bytes.
    blobs.push_back({BlobId::Of(text), text});
  }
  ASSERT_TRUE(cache_->Put(blobs).back());
  Open(15'000 * 200);
  PutNew(1);
  EXPECT_EQ(Held({blobs[55'000].id, blobs[56'100].id}), ".x");
}

TEST_P(Rounds, EntriesTakeRoomAndAreEvictedInTheSameOrder) {
  Open((10 * kSmall) + (kSmall / 2));
  for (const char* key : {"used", "unused"}) ASSERT_TRUE(cache_->PutEntry(key, Bytes(kSmall, 0)));
  const std::vector<BlobId> ids = PutMany(8, kSmall);
  ASSERT_TRUE(cache_->GetEntry("used").value());
  ASSERT_TRUE(cache_->PutEntry("new", Bytes(kSmall, 0)));
  EXPECT_TRUE(cache_->GetEntry("used").value());
  EXPECT_FALSE(cache_->GetEntry("unused").value());
  EXPECT_EQ(Held(ids), ".xxxxxxx");
}

TEST_F(CacheTest, ANearlyFullDiskEvictsAndThenRefuses) {
  disk_size_ = (5 * kLarge) + (kLarge / 2);
  Open();
  const std::vector<BlobId> ids = PutMany(6, kLarge);
  EXPECT_EQ(Held(ids), ".xxxxx");

  pinned_ = {ids[1]};
  disk_size_ = kLarge;
  const Error error = TryPut("tiny").error();
  EXPECT_EQ(error.code, Code::kExhausted);
  EXPECT_THAT(error.message, HasSubstr("disk is nearly full"));
  EXPECT_EQ(Held(ids), ".x....");
  disk_size_ = 2 * kLarge;
  EXPECT_TRUE(TryPut("tiny"));
}

}  // namespace
}  // namespace muster::blobs
