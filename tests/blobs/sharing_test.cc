#include <fstream>
#include <thread>

#include "blobs/cache_fixture.h"
#include "blobs/shared/janitor.h"
#include "blobs/shared/objects.h"
#include "store/sql/pool.h"

namespace muster::blobs {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr std::int64_t kRoomForTen = (10 * kLarge) + (kLarge / 2);

// Two servers, with the usual grace and a clock that only the test moves.
class Sharing : public EachBacking {
 protected:
  void OpenBoth(std::int64_t capacity = kGiB) {
    policy_ = {.now = [this] { return now_; }};
    Open(capacity);
    other_ = OpenShared(capacity, policy_);
    other_->SetKeeper([](const auto& /*keep*/) { return Result<>(); });
  }

  std::int64_t Ask(const char* sql) {
    return catalog_->pool()
        .Read([&](store::sql::Database& db) { return db.QueryInteger(sql); })
        .value();
  }

  WallTime now_ = WallNow();
  std::unique_ptr<Cache> other_;
};
INSTANTIATE_TEST_SUITE_P(Cache, Sharing, testing::ValuesIn(SharedBackings()),
                         testing::PrintToStringParamName());

TEST_P(Sharing, WhatOneServerStoresAnotherHasAtOnce) {
  OpenBoth();
  const std::vector ids{PutNew(kTiny), PutNew(kSmall), PutNew(kLarge)};
  EXPECT_THAT(other_->FindMissing(ids).value(), IsEmpty());
  for (const BlobId& id : ids) EXPECT_EQ(BlobId::Of(other_->Get(id).value()), id);
  EXPECT_EQ(CountFiles(), 2);
  for (const char* value : {"first", "second"}) {
    ASSERT_TRUE(cache_->PutEntry("key", value));
    EXPECT_EQ(other_->GetEntry("key").value(), value);
  }
}

TEST_P(Sharing, WhatOneServerHasJustFoundAnotherDoesNotEvict) {
  OpenBoth(kRoomForTen);
  const std::vector<BlobId> ids = PutMany(10, kLarge);
  now_ += 1h;
  ASSERT_TRUE(other_->FindMissing({&ids[0], 1}) && other_->Get(ids[2]));
  now_ += 9min;
  PutMany(8, kLarge);
  EXPECT_EQ(Held(ids), "x.x.......");
}

TEST_P(Sharing, AUseIsWrittenOnlyOnceTheLastIsOld) {
  OpenBoth();
  const BlobId id = PutNew(kTiny);
  const auto use = [&] {
    EXPECT_TRUE(other_->FindMissing({&id, 1}) && other_->Get(id));
    return WallTime(Duration(Ask("SELECT used_at FROM cache_items")));
  };
  const WallTime stored_at = use();
  now_ += 4min;
  EXPECT_EQ(use(), stored_at);
  now_ += 2min;
  EXPECT_EQ(use(), now_);
}

TEST_P(Sharing, WhileAllIsNewTheCacheGrowsToTwiceItsSizeAndLaterShrinks) {
  OpenBoth(kRoomForTen);
  const std::vector<BlobId> ids = PutMany(21, kLarge);
  const Error error = TryPut(Bytes(kLarge, 100)).error();
  EXPECT_EQ(error.code, Code::kExhausted);
  EXPECT_THAT(error.message, HasSubstr("in the last minutes"));
  EXPECT_EQ(Held(ids), std::string(21, 'x'));

  now_ += 11min;
  Open(kRoomForTen);
  PutNew(kLarge);
  EXPECT_EQ(Held(ids), std::string(13, '.') + std::string(8, 'x'));
  EXPECT_EQ(CountFiles(), 9);
}

TEST_P(Sharing, WhatLiveTasksNeedDoesNotMakeItGrow) {
  OpenBoth(kRoomForTen);
  pinned_ = PutMany(10, kLarge);
  now_ += 1h;
  EXPECT_THAT(TryPut(Bytes(kLarge, 100)).error().message, HasSubstr("live tasks"));
}

TEST_P(Sharing, AReaderWithNoCopyKeepsItsBlobByReadingOn) {
  copies_capacity_ = kMiB;
  OpenBoth(10 * kMiB);
  const BlobId id = PutNew(9 * kMiB);
  const auto reader = other_->OpenReader(id).value();
  std::string read = reader->Read(0, 4 * kMiB).value();
  now_ += 1h;
  read += reader->Read(std::ssize(read), 4 * kMiB).value();
  PutNew(2 * kMiB);
  read += reader->Read(std::ssize(read), 4 * kMiB).value();
  EXPECT_EQ(BlobId::Of(read), id);
}

TEST_P(Sharing, WhatAServerHasWrittenOrReadItServesFromItsCopy) {
  OpenBoth();
  const BlobId read = PutNew(kLarge);
  const BlobId unread = PutNew(kLarge);
  ASSERT_TRUE(other_->Get(read));
  ASSERT_TRUE(bucket_->Remove(ObjectsIn(*bucket_)));
  EXPECT_EQ(Held({read, unread}), "xx");
  EXPECT_TRUE(other_->Get(read));
  // Once one has found it lost, all say so, and clients upload it again.
  EXPECT_EQ(CodeOf(other_->Get(unread)), Code::kNotFound);
  EXPECT_EQ(Held({read, unread}), "x.");
}

TEST_P(Sharing, CopiesKeepToTheirSizeAndOneThatIsDamagedIsNotServed) {
  copies_capacity_ = 3 * kLarge;
  Open();
  const std::vector<BlobId> ids = PutMany(10, kLarge);
  const std::vector<std::filesystem::path> copies = FilesIn(copies_ / "files");
  ASSERT_THAT(copies.size(), testing::AllOf(testing::Ge(1), testing::Le(3)));
  for (const std::filesystem::path& copy : copies) std::ofstream(copy) << Bytes(kLarge, 0);
  EXPECT_EQ(BlobId::Of(cache_->Get(ids.back()).value()), ids.back());
  EXPECT_EQ(Held(ids), "xxxxxxxxxx");
}

TEST_P(Sharing, ServersThatStoreAndEvictTheSameBlobsKeepRowsObjectsAndTheSizeInStep) {
  Open(20 * kSmall);
  other_ = OpenShared(20 * kSmall, policy_);
  other_->SetKeeper([](const auto& /*keep*/) { return Result<>(); });
  std::vector<std::jthread> threads(6);
  for (unsigned thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      Cache& cache = thread % 2 == 0 ? *cache_ : *other_;
      std::mt19937 random(thread);
      for (int i = 0; i < 40; ++i) {
        const std::string bytes = Bytes(kSmall, static_cast<unsigned>(random() % 40));
        const Cache::Blob blob{.id = BlobId::Of(bytes), .bytes = bytes};
        const Result<> put = cache.Put({&blob, 1}).front();
        EXPECT_TRUE(put || put.error().code == Code::kExhausted) << put.error().message;
        const Result<std::string> got = cache.Get(blob.id);
        EXPECT_TRUE(got ? *got == bytes : got.error().message.contains("evicted"));
      }
    });
  }
  threads.clear();
  const std::int64_t rows = Ask("SELECT count(*) FROM cache_items");
  EXPECT_GT(rows, 0);
  EXPECT_EQ(CountFiles(), rows);
  EXPECT_EQ(Ask("SELECT bytes FROM cache_size"), rows * kSmall);
}

TEST_P(Sharing, OnlyOldObjectsThatNoRowNamesAreClearedAway) {
  Open();
  Item item = ItemOf(PutNew(kLarge));
  const std::string named = ObjectsIn(*bucket_).at(0);
  const auto shelf = static_cast<unsigned char>(item.key[0]);
  const std::string foreign = shared::ShelfNumbered(shelf) + "/notes.txt";
  ASSERT_TRUE(bucket_->Put(foreign, "somebody's"));
  item.file = 7;
  ASSERT_TRUE(bucket_->Put(shared::ObjectOf(item), "of an upload that lost a race"));
  item.key.back() ^= 1;
  ASSERT_TRUE(bucket_->Put(shared::ObjectOf(item), "of one that never got its row"));

  shared::Index index(catalog_->pool(), {});
  ASSERT_TRUE(shared::RemoveStrays(*bucket_, index, shelf, WallNow() + 23h));
  EXPECT_EQ(CountFiles(), 4);
  ASSERT_TRUE(shared::RemoveStrays(*bucket_, index, shelf, WallNow() + 25h));
  EXPECT_THAT(ObjectsIn(*bucket_), UnorderedElementsAre(named, foreign));
}

}  // namespace
}  // namespace muster::blobs
