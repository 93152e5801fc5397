#include "server/workers/lru_cache.h"

#include <gtest/gtest.h>

namespace muster::server {
namespace {

TEST(LruCache, KeepsWithinItsSizeAndKeepsWhatIsInUse) {
  LruCache<int, int> cache(1000);
  const auto has = [&](int key) {
    const int* value = cache.AtOrBefore(key);
    return value != nullptr && *value == key;
  };
  for (int key = 0; key < 500; ++key) {
    cache.Put(key, key, 30);
    cache.Put(key, key, 10);
    ASSERT_TRUE(has(0));
  }
  int kept = 0;
  for (int key = 0; key < 500; ++key) kept += has(key) ? 1 : 0;
  EXPECT_LE(kept, 100);
  EXPECT_GE(kept, 85);
  EXPECT_TRUE(has(499));

  cache.Drop(1, 499);
  EXPECT_EQ(*cache.AtOrBefore(498), 0);
  cache.Put(7, 7, 1001);
  EXPECT_FALSE(has(7));
}

}  // namespace
}  // namespace muster::server
