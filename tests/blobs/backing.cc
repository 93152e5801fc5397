#include "blobs/backing.h"

#include "base/random.h"
#include "blobs/bucket/directory_bucket.h"
#include "blobs/s3/s3_bucket.h"
#include "blobs/shared/objects.h"
#include "store/postgres/postgres_store.h"
#include "store/sql/pool.h"
#include "store/sqlite/sqlite_store.h"
#include "support/scratch_postgres.h"

namespace muster::blobs {

using enum Backing::Place;

std::string Backing::Name() const {
  if (place == kDisk) return "Disk";
  return std::string(place == kS3 ? "S3" : "Directory") +
         (has_postgres ? "OnPostgres" : "OnSqlite");
}

std::vector<Backing> SharedBackings() {
  std::vector<Backing> backings{{kDirectory, false}, {kDirectory, true}};
  if (s3::ReadVariable("MUSTER_TEST_BUCKET").empty()) return backings;
  // No test may go to Amazon by default.
  MUSTER_CHECK(!s3::ReadVariable("AWS_ENDPOINT_URL").empty());
  backings.insert(backings.end(), {{kS3, false}, {kS3, true}});
  return backings;
}

std::vector<Backing> AllBackings() {
  std::vector<Backing> backings = SharedBackings();
  backings.emplace_back();
  return backings;
}

std::unique_ptr<store::Catalog> NewStore(Backing backing, const std::filesystem::path& scratch) {
  if (!backing.has_postgres)
    return store::sqlite::OpenCatalog({.path = scratch / (RandomToken() + ".db")}).value();
  static const ScratchPostgres postgres;
  const auto open = [] { return store::postgres::OpenCatalog({.url = postgres.url()}).value(); };
  MUSTER_CHECK(open()->pool().Write([](store::sql::Database& db) {
    db.Run("DROP SCHEMA muster CASCADE");
    return Result<>();
  }));
  return open();
}

std::string NewPlace(Backing backing, const std::filesystem::path& scratch) {
  const std::string root =
      backing.place == kS3 ? s3::ReadVariable("MUSTER_TEST_BUCKET") : scratch.string();
  return root + "/" + RandomToken();
}

std::shared_ptr<Bucket> BucketAt(const std::string& place) {
  return s3::IsUrl(place) ? s3::OpenBucket(place).value() : DirectoryBucket(place);
}

std::vector<std::string> ObjectsIn(Bucket& bucket) {
  std::vector<std::string> keys;
  for (unsigned shelf = 0; shelf < shared::kShelves; ++shelf) {
    MUSTER_CHECK(
        bucket.List(shared::ShelfNumbered(shelf), [&](std::span<const Bucket::Object> some) {
          for (const Bucket::Object& object : some) keys.push_back(object.key);
          return Result<>();
        }));
  }
  return keys;
}

}  // namespace muster::blobs
