#include "blobs/storage.h"

#include <fstream>
#include <map>
#include <set>
#include <thread>

#include "base/clock.h"
#include "blobs/cache_fixture.h"
#include "blobs/digest.h"
#include "blobs/pairing.h"
#include "store/sqlite/repair.h"

namespace muster::blobs {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

// What OpenStorage can choose.
std::vector<Backing> StorageBackings() {
  std::vector<Backing> backings = AllBackings();
  std::erase_if(backings, [](Backing backing) { return backing.Name() == "DirectoryOnSqlite"; });
  return backings;
}

class Stored : public testing::TestWithParam<Backing> {
 protected:
  LogId AddLog(const std::string& text) {
    LogId id{.partition = "gpu & more+", .job = JobId{7}, .digest = DigestOf(text)};
    std::ofstream(scratch_ / "spooled") << text;
    const Result<> adopted = storage_.logs->Adopt(scratch_ / "spooled", id);
    EXPECT_TRUE(adopted) << adopted.error().message;
    EXPECT_FALSE(fs::exists(scratch_ / "spooled"));
    return id;
  }

  Scratch scratch_;
  const std::unique_ptr<store::Catalog> catalog_ = NewStore(GetParam(), scratch_.path());
  const StorageOptions options_{
      .place = NewPlace(GetParam(), scratch_.path()), .home = scratch_ / "home", .capacity = kGiB};
  const Storage storage_ = OpenStorage(options_, *catalog_).value();
};
INSTANTIATE_TEST_SUITE_P(Storage, Stored, testing::ValuesIn(StorageBackings()),
                         testing::PrintToStringParamName());

TEST_P(Stored, ALogIsReadAtAnyOffsetUntilItIsRemoved) {
  BlobStore& logs = *storage_.logs;
  for (const std::size_t size : {std::size_t{0}, std::size_t{20}, 8 * kMiB, (8 * kMiB) + 1}) {
    const std::string text = Bytes(size, 1);
    const LogId id = AddLog(text);
    EXPECT_EQ(logs.Size(id).value(), size);
    EXPECT_EQ(DigestOf(logs.Read(id, 0, size + 5).value()), id.digest);
    EXPECT_EQ(logs.Read(id, size / 2, 3).value(), text.substr(size / 2, 3));
    EXPECT_EQ(logs.Read(id, 0, 0).value(), "");
    EXPECT_EQ(logs.Read(id, size, 10).value(), "");
    EXPECT_EQ(logs.Read(id, size + 10, 10).value(), "");
    EXPECT_EQ(logs.PlaceOf(id), options_.place + "/" + id.Key());

    EXPECT_TRUE(logs.Remove(id) && logs.Remove(id));
    EXPECT_EQ(CodeOf(logs.Size(id)), Code::kNotFound);
    EXPECT_EQ(CodeOf(logs.Read(id, 0, 1)), Code::kNotFound);
  }
}

TEST_P(Stored, ALogThatIsAdoptedAgainReplacesADamagedOne) {
  const LogId id = AddLog("as it was printed");
  ASSERT_TRUE(BucketAt(options_.place)->Put(id.Key(), "as it was"));
  AddLog("as it was printed");
  EXPECT_EQ(storage_.logs->Read(id, 0, 100).value(), "as it was printed");
}

TEST_P(Stored, AllOfItCanBeReadWhileItIsServed) {
  const LogId log = AddLog("printed");
  std::vector<std::string> texts{Bytes(kSmall, 1), Bytes(kLarge, 1)};
  while (texts.size() < 1200) texts.push_back(std::to_string(texts.size()));
  std::vector<Cache::Blob> blobs(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) blobs[i] = {BlobId::Of(texts[i]), texts[i]};
  for (const Result<>& answer : storage_.cache->Put(blobs)) ASSERT_TRUE(answer);
  std::map<std::string, std::string> entries{{"1:a/b", ""}, {"large", Bytes(kLarge, 2)}};
  for (const auto& [key, value] : entries) ASSERT_TRUE(storage_.cache->PutEntry(key, value));

  const std::unique_ptr<Contents> contents = OpenContents(options_, *catalog_).value();
  EXPECT_EQ(contents->logs().Read(log, 0, 100).value(), "printed");
  std::multiset<std::string> copied;
  ASSERT_TRUE(contents->VisitBlobs([&](const BlobId& id) {
    copied.insert(contents->OpenBlob(id).value()->Read(0, id.size).value());
    return Result<>();
  }));
  EXPECT_TRUE(copied == std::multiset(texts.begin(), texts.end()));
  std::map<std::string, std::string> copied_entries;
  ASSERT_TRUE(contents->VisitEntries([&](const std::string& key, std::string_view value) {
    copied_entries.emplace(key, value);
    return Result<>();
  }));
  EXPECT_TRUE(copied_entries == entries);
  EXPECT_EQ(CodeOf(contents->OpenBlob(BlobId::Of("never stored"))), Code::kNotFound);
}

TEST_P(Stored, WhoeverCopiesItIsToldOfDamageAndDropsNothing) {
  const std::string bytes = Bytes(kLarge, 1);
  const Cache::Blob blob{BlobId::Of(bytes), bytes};
  ASSERT_TRUE(storage_.cache->Put({&blob, 1}).front());
  if (const auto bucket = BucketAt(options_.place); GetParam().place != Backing::Place::kDisk) {
    ASSERT_TRUE(bucket->Remove(ObjectsIn(*bucket)));
  } else {
    fs::remove_all(options_.place + "/cache/files");
  }
  const std::unique_ptr<Contents> contents = OpenContents(options_, *catalog_).value();
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(CodeOf(contents->OpenBlob(blob.id).value()->Read(0, kLarge)), Code::kDamaged);
}

class Pairing : public EachBacking {
 protected:
  std::shared_ptr<Bucket> NewBucket() { return BucketAt(NewPlace(GetParam(), scratch_.path())); }
};
INSTANTIATE_TEST_SUITE_P(Storage, Pairing, testing::ValuesIn(SharedBackings()),
                         testing::PrintToStringParamName());

TEST_P(Pairing, ServersThatStartTogetherOnOnePlaceAllSucceed) {
  std::vector<std::jthread> servers(4);
  for (std::jthread& server : servers)
    server = std::jthread([&] { EXPECT_TRUE(Pair(*catalog_, bucket_.get())); });
  servers.clear();
  EXPECT_TRUE(CheckPairing(*catalog_, bucket_.get()));
}

TEST_P(Pairing, AnotherPlaceIsRefusedUntilItIsMarkedAsTheMessageSays) {
  ASSERT_TRUE(Pair(*catalog_, bucket_.get()));
  EXPECT_THAT(Pair(*catalog_, nullptr).error().message,
              HasSubstr("--blobs " + bucket_->PlaceOf("")));
  const std::shared_ptr<Bucket> other = NewBucket();
  EXPECT_EQ(CodeOf(CheckPairing(*catalog_, other.get())), Code::kConflict);
  const std::string message = Pair(*catalog_, other.get()).error().message;
  EXPECT_THAT(message, AllOf(HasSubstr(bucket_->PlaceOf("")), HasSubstr(other->PlaceOf(""))));

  const std::string from_mark = message.substr(message.find("mark-"));
  ASSERT_TRUE(other->Put(from_mark.substr(0, from_mark.find(' ')), ""));
  EXPECT_TRUE(Pair(*catalog_, other.get()));
}

TEST_P(Pairing, AnotherStoreIsRefusedAndCanStillChooseAPlace) {
  ASSERT_TRUE(Pair(*catalog_, bucket_.get()));
  const std::unique_ptr<store::Catalog> other = NewStore({}, scratch_.path());
  EXPECT_THAT(Pair(*other, bucket_.get()).error().message, HasSubstr("of another store"));
  EXPECT_TRUE(Pair(*other, NewBucket().get()));
  EXPECT_TRUE(Pair(*catalog_, bucket_.get()));
}

TEST_P(Pairing, AStoreWithADirectoryOfItsOwnIsToldToMigrate) {
  ASSERT_TRUE(Pair(*catalog_, nullptr));
  EXPECT_THAT(Pair(*catalog_, bucket_.get()).error().message, HasSubstr("muster migrate"));
}

TEST_F(CacheTest, ARepairKeepsTheStoresPlaceAndItsIndex) {
  const store::sqlite::Options options{.path = scratch_ / "store.db"};
  catalog_ = store::sqlite::OpenCatalog(options).value();
  bucket_ = BucketAt(scratch_ / "bucket");
  ASSERT_TRUE(Pair(*catalog_, bucket_.get()) && catalog_->AddToken({.id = "kept"}));
  Open();
  pinned_ = {PutNew(kTiny), PutNew(kLarge)};
  cache_.reset();
  catalog_.reset();
  std::fstream(options.path, std::ios::in | std::ios::out) << "not SQLite";
  ASSERT_TRUE(store::sqlite::Repair(options, scratch_ / "originals").value().was_damaged);

  catalog_ = store::sqlite::OpenCatalog(options).value();
  EXPECT_TRUE(Pair(*catalog_, bucket_.get()));
  Open(kTiny + kRowBytes + kLarge + kRowBytes + 1);
  EXPECT_EQ(Held(pinned_), "xx");
  EXPECT_EQ(CodeOf(TryPut("ab")), Code::kExhausted);
  EXPECT_TRUE(TryPut("a"));
}

class Uploading : public EachBacking {};
INSTANTIATE_TEST_SUITE_P(Bucket, Uploading, testing::ValuesIn(SharedBackings()),
                         testing::PrintToStringParamName());

TEST_P(Uploading, WhatIsUnfinishedIsDroppedOnceItIsOld) {
  const std::string bytes(9 * kMiB, 'x');
  for (const bool is_old : {false, true}) {
    const std::string key =
        LogId{.partition = is_old ? "old" : "new", .digest = DigestOf("")}.Key();
    const auto upload = bucket_->Begin(key, bytes.size()).value();
    ASSERT_TRUE(upload->Append(bytes));
    const Result<> dropped = bucket_->DropUploadsBefore(WallNow() + (is_old ? 1h : -1h));
    ASSERT_TRUE(dropped) << dropped.error().message;
    EXPECT_EQ(upload->Finish().has_value(), !is_old);
    EXPECT_EQ(bucket_->Size(key).has_value(), !is_old);
  }
}

TEST(DirectoryBucket, OneThatIsUnmountedIsNotTakenForEmpty) {
  const Scratch scratch;
  const std::shared_ptr<Bucket> bucket = BucketAt(scratch / "shared");
  ASSERT_TRUE(bucket->Put("key", "bytes"));
  fs::rename(scratch / "shared", scratch / "away");
  EXPECT_THAT(bucket->Size("key").error().message, HasSubstr("still mounted"));
  EXPECT_EQ(CodeOf(bucket->Put("other", "bytes")), Code::kUnavailable);
  fs::rename(scratch / "away", scratch / "shared");
  EXPECT_EQ(bucket->Size("key").value(), 5);
}

}  // namespace
}  // namespace muster::blobs
