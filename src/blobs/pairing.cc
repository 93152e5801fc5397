#include "blobs/pairing.h"

#include "base/limits.h"
#include "base/random.h"
#include "store/catalog.h"

namespace muster::blobs {
namespace {

// kOwnDirectory, or the key of an object that only the right bucket has, a space, and what that
// bucket was called.
constexpr const char* kPlaceSetting = "blobs place";
constexpr std::string_view kOwnDirectory = "local";
// The same random text is in this setting and in this object.
constexpr const char* kOwnerSetting = "blobs owner";
constexpr const char* kOwnerKey = "owner";

Result<std::optional<std::string>> ReadSmall(Bucket& bucket, const std::string& key) {
  Result<std::string> text = bucket.Read(key, 0, kKiB);
  if (text) return *std::move(text);
  if (text.error().code == Code::kNotFound) return std::nullopt;
  return std::unexpected(text.error());
}

Result<> CheckPlace(const std::string& setting, Bucket* bucket) {
  if (setting == kOwnDirectory) {
    if (bucket == nullptr) return {};
    return Fail(Code::kConflict,
                "this store keeps its logs and blobs in a directory, and not in {}; move them with "
                "`muster migrate`, or leave --blobs as it was",
                bucket->PlaceOf(""));
  }
  const std::string mark = setting.substr(0, setting.find(' '));
  const std::string name = setting.substr(setting.find(' ') + 1);
  if (bucket == nullptr) {
    return Fail(Code::kConflict, "this store keeps its logs and blobs in {0}; pass --blobs {0}",
                name);
  }
  MUSTER_ASSIGN(const std::optional<std::string> marked, ReadSmall(*bucket, mark));
  if (marked) return {};
  return Fail(Code::kConflict,
              "this store keeps its logs and blobs in the place that its first server called {}, "
              "and {} is another; give every server the same bucket, or one directory that they "
              "all mount, with --blobs. If that place is lost, create {} to go on without it",
              name, bucket->PlaceOf(""), bucket->PlaceOf(mark));
}

Result<> ClaimBucket(store::Catalog& catalog, Bucket& bucket) {
  MUSTER_ASSIGN(const std::string self, catalog.Settle(kOwnerSetting, RandomToken()));
  MUSTER_ASSIGN(std::optional<std::string> owner, ReadSmall(bucket, kOwnerKey));
  if (!owner) {
    MUSTER_TRY(bucket.Put(kOwnerKey, self));
    MUSTER_ASSIGN(owner, ReadSmall(bucket, kOwnerKey));
  }
  if (owner == self) return {};
  return Fail(Code::kConflict,
              "{} holds the logs and blobs of another store; name another place with --blobs. If "
              "that store is gone for good, delete {}",
              bucket.PlaceOf(""), bucket.PlaceOf(kOwnerKey));
}

// The mark comes first, so that the store never names a place that lacks it.
Result<std::string> SettleOn(store::Catalog& catalog, Bucket& bucket) {
  const std::string mark = "mark-" + RandomToken();
  MUSTER_TRY(bucket.Put(mark, "Muster knows this place by this name.\n"));
  MUSTER_ASSIGN(std::string setting,
                catalog.Settle(kPlaceSetting, mark + " " + bucket.PlaceOf("")));
  if (!setting.starts_with(mark)) std::ignore = bucket.Remove({&mark, 1});
  return setting;
}

}  // namespace

Result<> Pair(store::Catalog& catalog, Bucket* bucket) {
  MUSTER_ASSIGN(std::optional<std::string> setting, catalog.ReadSetting(kPlaceSetting));
  if (setting) {
    MUSTER_TRY(CheckPlace(*setting, bucket));
    return bucket == nullptr ? Result<>() : ClaimBucket(catalog, *bucket);
  }
  if (bucket == nullptr) {
    MUSTER_ASSIGN(setting, catalog.Settle(kPlaceSetting, std::string(kOwnDirectory)));
  } else {
    MUSTER_TRY(ClaimBucket(catalog, *bucket));
    MUSTER_ASSIGN(setting, SettleOn(catalog, *bucket));
  }
  return CheckPlace(*setting, bucket);
}

Result<> CheckPairing(store::Catalog& catalog, Bucket* bucket) {
  MUSTER_ASSIGN(const std::optional<std::string> setting, catalog.ReadSetting(kPlaceSetting));
  return setting ? CheckPlace(*setting, bucket) : Result<>();
}

}  // namespace muster::blobs
