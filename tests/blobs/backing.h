#pragma once

#include <filesystem>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "blobs/bucket/bucket.h"
#include "store/catalog.h"

namespace muster::blobs {

// What a storage can stand on.
struct Backing {
  enum class Place : std::uint8_t { kDisk, kDirectory, kS3 };
  Place place = Place::kDisk;
  bool has_postgres = false;

  [[nodiscard]] std::string Name() const;
  friend void PrintTo(const Backing& backing, std::ostream* out) { *out << backing.Name(); }
};

// Those on S3 are among them if MUSTER_TEST_BUCKET is s3://BUCKET, at AWS_ENDPOINT_URL.
std::vector<Backing> SharedBackings();
std::vector<Backing> AllBackings();

// These are new and empty. There is one PostgreSQL, so a second store on it wipes the first.
std::unique_ptr<store::Catalog> NewStore(Backing backing, const std::filesystem::path& scratch);
std::string NewPlace(Backing backing, const std::filesystem::path& scratch);

std::shared_ptr<Bucket> BucketAt(const std::string& place);
// The keys of a shared cache's objects.
std::vector<std::string> ObjectsIn(Bucket& bucket);

}  // namespace muster::blobs
