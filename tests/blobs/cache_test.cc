#include <fcntl.h>

#include <thread>

#include "base/file.h"
#include "blobs/cache_fixture.h"
#include "store/sql/pool.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// Changes a byte wherever the file holds `bytes`.
void Spoil(const fs::path& file, std::string_view bytes) {
  const std::size_t at = ReadFile(file).value().find(bytes);
  ASSERT_NE(at, std::string::npos);
  const std::string other(1, static_cast<char>(~bytes[0]));
  ASSERT_TRUE(WriteAt(OpenFile(file, O_WRONLY).value(), at, other));
}

// Gives every row that has bytes these instead.
void SpoilRows(store::Catalog& catalog, const std::string& bytes) {
  ASSERT_TRUE(catalog.pool().Write([&](store::sql::Database& db) {
    db.Run("UPDATE cache_bytes SET body = ?1", store::sql::Blob{bytes});
    return Result<>();
  }));
}

class Storing : public EitherSize {
 protected:
  // It must be the only one.
  void SpoilBlob(const std::string& bytes) {
    const std::string other = Bytes(bytes.size(), 99);
    if (!bucket_) {
      cache_.reset();
      Spoil(bytes.size() == kLarge ? FilesIn("files")[0] : directory_ / "index.db",
            bytes.substr(0, 16));
    } else if (bytes.size() == kLarge) {
      ASSERT_TRUE(bucket_->Put(ObjectsIn(*bucket_).at(0), other));
    } else {
      SpoilRows(*catalog_, other);
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Cache, Storing, EitherSize::Cases(), EitherSize::NameOf);

class AnyCache : public EachBacking {};
INSTANTIATE_TEST_SUITE_P(Cache, AnyCache, testing::ValuesIn(AllBackings()),
                         testing::PrintToStringParamName());

TEST_P(Storing, ABlobIsFoundOnlyOnceItIsCommittedAndThenOutlastsTheCache) {
  Open();
  const std::string bytes = Bytes(BlobSize(), 1);
  const std::vector ids{BlobId::Of(bytes)};
  auto writer = cache_->OpenWriter(ids[0]).value();
  ASSERT_TRUE(writer->Append(bytes.substr(0, 99)) && writer->Append(bytes.substr(99)));
  EXPECT_EQ(cache_->FindMissing(ids).value(), ids);
  EXPECT_EQ(CodeOf(cache_->Get(ids[0])), Code::kNotFound);
  ASSERT_TRUE(writer->Commit());
  writer.reset();

  Open();
  EXPECT_THAT(cache_->FindMissing(ids).value(), IsEmpty());
  EXPECT_EQ(cache_->Get(ids[0]).value(), bytes);
  const auto reader = cache_->OpenReader(ids[0]).value();
  EXPECT_EQ(reader->Read(5, 10).value(), bytes.substr(5, 10));
  EXPECT_EQ(reader->Read(ids[0].size - 3, 10).value(), bytes.substr(bytes.size() - 3));
  EXPECT_EQ(reader->Read(ids[0].size + 1, 10).value(), "");

  const std::vector longer{BlobId{.hash = ids[0].hash, .size = ids[0].size + 1}};
  EXPECT_EQ(cache_->FindMissing(longer).value(), longer);
  EXPECT_EQ(CodeOf(cache_->Get(longer[0])), Code::kNotFound);
}

TEST_P(Storing, WhatIsWrongOrAbandonedLeavesNothingAndGivesItsRoomBack) {
  Open(RoomFor(1));
  const std::string bytes = Bytes(BlobSize(), 1);
  const BlobId id = BlobId::Of(bytes);
  for (const std::string& wrong : {Bytes(BlobSize(), 2), bytes.substr(1)}) {
    const auto writer = cache_->OpenWriter(id).value();
    ASSERT_TRUE(writer->Append(wrong));
    EXPECT_EQ(CodeOf(writer->Commit()), Code::kInvalid);
  }
  EXPECT_EQ(CodeOf(cache_->OpenWriter(id).value()->Append(bytes + "x")), Code::kInvalid);
  EXPECT_TRUE(cache_->OpenWriter(id).value()->Append(bytes));
  EXPECT_EQ(Held({id}), ".");
  EXPECT_EQ(CountFiles(), 0);
  EXPECT_TRUE(TryPut(bytes));
  EXPECT_EQ(rounds_, 0);
}

TEST_P(Storing, EachBlobOfAPutHasItsOwnAnswer) {
  Open();
  const std::string good = Bytes(BlobSize(), 1);
  const std::string bad = Bytes(BlobSize(), 2);
  const BlobId other = BlobId::Of(Bytes(BlobSize(), 3));
  const std::vector<Cache::Blob> blobs{
      {BlobId::Of(good), good}, {other, bad}, {BlobId::Of(good), good}, {BlobId::Of(""), ""}};
  for (int round = 0; round < 2; ++round) {
    std::vector<std::optional<Code>> codes;
    for (const Result<>& answer : cache_->Put(blobs)) codes.push_back(CodeOf(answer));
    EXPECT_THAT(codes, ElementsAre(std::nullopt, Code::kInvalid, std::nullopt, std::nullopt));
  }
  EXPECT_EQ(Held({BlobId::Of(good), other, BlobId::Of(bad)}), "x..");
  EXPECT_EQ(CountFiles(), BlobSize() == kLarge ? 1 : 0);
}

TEST_P(Storing, ADamagedBlobIsDroppedAndCanBeUploadedAgain) {
  Open();
  const std::string bytes = Bytes(BlobSize(), 1);
  const std::vector ids{BlobId::Of(bytes)};
  ASSERT_TRUE(TryPut(bytes));
  SpoilBlob(bytes);
  Open();
  const Error error = cache_->Get(ids[0]).error();
  EXPECT_EQ(error.code, Code::kNotFound);
  EXPECT_THAT(error.message, HasSubstr("damaged"));
  EXPECT_EQ(cache_->FindMissing(ids).value(), ids);
  EXPECT_EQ(CountFiles(), 0);
  ASSERT_TRUE(TryPut(bytes));
  EXPECT_EQ(cache_->Get(ids[0]).value(), bytes);
}

TEST_P(Storing, ThreadsThatStoreReadAndEvictTheSameBlobsLoseNoRoomAndNoPinnedBlob) {
  Open(RoomFor(30));
  pinned_ = PutMany(3, BlobSize());
  std::atomic<int> stored = 0;
  std::vector<std::jthread> threads(8);
  for (unsigned thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      std::mt19937 random(thread);
      for (int i = 0; i < 40; ++i) {
        const std::string bytes = Bytes(BlobSize(), 100 + static_cast<unsigned>(random() % 60));
        const Result<> put = TryPut(bytes);
        EXPECT_TRUE(put || put.error().code == Code::kExhausted) << put.error().message;
        stored += put ? 1 : 0;
        const Result<std::string> got = cache_->Get(BlobId::Of(bytes));
        EXPECT_TRUE(got ? *got == bytes : got.error().message.contains("evicted"));
      }
    });
  }
  threads.clear();
  EXPECT_GT(stored, 60);
  EXPECT_EQ(Held(pinned_), "xxx");

  // Exactly as many fit as in a cache that never saw all this.
  Open(RoomFor(30));
  while (pinned_.size() < 30) pinned_.push_back(PutNew(BlobSize()));
  EXPECT_EQ(CodeOf(TryPut(Bytes(BlobSize(), 1000))), Code::kExhausted);
  EXPECT_EQ(CountFiles(), BlobSize() == kLarge ? 30 : 0);
}

TEST_P(AnyCache, TheEmptyBlobIsThereWithoutBeingStored) {
  Open(1);
  const BlobId empty = BlobId::Of("");
  EXPECT_THAT(cache_->FindMissing({&empty, 1}).value(), IsEmpty());
  EXPECT_EQ(cache_->Get(empty).value(), "");
  EXPECT_TRUE(TryPut(""));
}

TEST_F(CacheTest, FindingWritesNothing) {
  Open();
  const std::vector<BlobId> ids = PutMany(20, 100);
  Open();
  const auto log_size = [&] { return fs::file_size(directory_ / "index.db-wal"); };
  const auto before = log_size();
  EXPECT_THAT(cache_->FindMissing(ids).value(), IsEmpty());
  EXPECT_EQ(log_size(), before);
}

TEST_P(AnyCache, AnEntryIsReplacedOutlastsTheCacheAndIsNoBlob) {
  Open();
  const BlobId id = PutNew(100);
  EXPECT_EQ(cache_->GetEntry(id.hash).value(), std::nullopt);
  ASSERT_TRUE(cache_->PutEntry("key", "first") && cache_->PutEntry("key", Bytes(kLarge, 1)));
  ASSERT_TRUE(cache_->PutEntry("empty", ""));
  Open();
  EXPECT_EQ(cache_->GetEntry("key").value(), Bytes(kLarge, 1));
  EXPECT_EQ(cache_->GetEntry("empty").value(), "");
  EXPECT_EQ(Held({BlobId::Of("key")}), ".");
  ASSERT_TRUE(cache_->PutEntry("key", "last"));
  EXPECT_EQ(cache_->GetEntry("key").value(), "last");
  EXPECT_EQ(CountFiles(), 0);
}

TEST_P(AnyCache, ABlobOfSeveralPartsIsStreamedInAndOut) {
  Open();
  const std::string bytes = Bytes((17 * kMiB) + 5, 1);
  const BlobId id = BlobId::Of(bytes);
  constexpr std::size_t kPiece = 300'000;
  const auto writer = cache_->OpenWriter(id).value();
  for (std::size_t at = 0; at < bytes.size(); at += kPiece)
    ASSERT_TRUE(writer->Append(std::string_view(bytes).substr(at, kPiece)));
  ASSERT_TRUE(writer->Commit());

  const std::unique_ptr<Cache> other = bucket_ ? OpenShared(kGiB, {}) : nullptr;
  const auto reader = (other ? other : cache_)->OpenReader(id).value();
  std::string read;
  while (read.size() < bytes.size()) read += reader->Read(std::ssize(read), kPiece).value();
  EXPECT_EQ(BlobId::Of(read), id);
}

TEST_P(AnyCache, ADamagedEntryIsAMiss) {
  Open();
  ASSERT_TRUE(cache_->PutEntry("key", "a result"));
  cache_.reset();
  bucket_ ? SpoilRows(*catalog_, "a result") : Spoil(directory_ / "index.db", "a result");
  Open();
  EXPECT_EQ(cache_->GetEntry("key").value(), std::nullopt);
}

TEST_F(CacheTest, AFileThatIsGoneOrShortIsDroppedWhenItIsRead) {
  Open();
  const std::vector<BlobId> ids = PutMany(2, kLarge);
  const std::vector<fs::path> files = FilesIn("files");
  fs::remove(files[0]);
  fs::resize_file(files[1], 10);
  EXPECT_EQ(Held(ids), "..");
  EXPECT_EQ(cache_->FindMissing(ids).value(), ids);
}

TEST_F(CacheTest, WhoeverStreamsADamagedFileIsRefusedItsEnd) {
  Open();
  const BlobId id = PutNew(kLarge);
  Spoil(FilesIn("files")[0], cache_->Get(id).value().substr(0, 16));
  const auto reader = cache_->OpenReader(id).value();
  EXPECT_TRUE(reader->Read(0, kLarge / 2));
  EXPECT_EQ(CodeOf(reader->Read(kLarge / 2, kLarge)), Code::kNotFound);
}

TEST_F(CacheTest, AStartFinishesWhatWasCommittedAndDeletesWhatWasNot) {
  Open();
  const BlobId committed = PutNew(kLarge);
  const fs::path shelved = FilesIn("files")[0];
  fs::rename(shelved, directory_ / "limbo" / shelved.filename());
  EXPECT_EQ(Held({committed}), "x");
  const std::string bytes = Bytes(kLarge, 9);
  auto writer = cache_->OpenWriter(BlobId::Of(bytes)).value();
  ASSERT_TRUE(writer->Append(bytes));
  fs::copy(directory_, scratch_ / "crashed", fs::copy_options::recursive);
  writer.reset();
  cache_.reset();
  fs::remove_all(directory_);
  fs::rename(scratch_ / "crashed", directory_);
  ASSERT_THAT(FilesIn("limbo"), SizeIs(2));

  Open();
  EXPECT_THAT(FilesIn("limbo"), IsEmpty());
  EXPECT_THAT(FilesIn("files"), ElementsAre(shelved));
  EXPECT_EQ(Held({committed, BlobId::Of(bytes)}), "x.");
}

TEST_F(CacheTest, AnIndexThatCannotBeOpenedIsSetAside) {
  Open();
  const BlobId id = PutNew(kLarge);
  cache_.reset();
  Spoil(directory_ / "index.db", "SQLite");
  Open();
  EXPECT_EQ(Held({id, PutNew(kSmall)}), ".x");
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(scratch_.path())), 2);
}

TEST_F(CacheTest, DamageDeeperInTheIndexIsReportedWithItsCure) {
  Open();
  const std::vector<BlobId> ids = PutMany(20, kSmall);
  cache_.reset();
  // Past the roots of the tables, which are read at the start.
  const fs::path index = directory_ / "index.db";
  const std::size_t kept = 32 * kKiB;
  ASSERT_TRUE(WriteAt(OpenFile(index, O_WRONLY).value(), kept,
                      std::string(fs::file_size(index) - kept, '\0')));
  Open();
  const Error error = cache_->Get(ids.back()).error();
  EXPECT_EQ(error.code, Code::kDamaged);
  EXPECT_THAT(error.message, HasSubstr("delete " + directory_.string()));
}

TEST_F(CacheTest, FilesDoNotOutliveTheirIndex) {
  Open();
  PutNew(kLarge);
  cache_.reset();
  fs::remove(directory_ / "index.db");
  Open();
  EXPECT_THAT(FilesIn("files"), IsEmpty());
}

}  // namespace
}  // namespace muster::blobs
