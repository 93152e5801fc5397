#include "base/resources.h"

#include <gtest/gtest.h>

namespace muster {
namespace {

Resources With(Resources resources, std::string_view name, std::int64_t amount) {
  resources.Set(name, amount);
  return resources;
}

TEST(Resources, EqualAmountsCompareEqualHoweverTheyWereSet) {
  EXPECT_EQ(With(With({}, "b", 2), "a", 1), With(With({}, "a", 1), "b", 2));
  EXPECT_EQ(With(With({}, "a", 1), "a", 0), Resources{});
}

TEST(Resources, AnAbsentNameCountsAsZero) {
  const Resources resources = With({}, "licence", 3);
  EXPECT_EQ(resources.Get("licence"), 3);
  EXPECT_EQ(resources.Get("disk"), 0);
  EXPECT_EQ(resources.Get("tape"), 0);
}

TEST(Resources, CoveringTakesEnoughOfEverything) {
  const Resources offer = With({.cpu_millis = 2000, .memory_bytes = 100}, "licence", 1);
  EXPECT_TRUE(offer.Covers(offer));
  EXPECT_TRUE(offer.Covers({}));
  EXPECT_FALSE(offer.Covers({.cpu_millis = 2001}));
  EXPECT_FALSE(offer.Covers({.memory_bytes = 101}));
  EXPECT_FALSE(offer.Covers(With({}, "licence", 2)));
  EXPECT_FALSE(offer.Covers(With({}, "disk", 1)));
}

TEST(Resources, GivingBackUndoesTaking) {
  const Resources offer = With({.cpu_millis = 2000, .memory_bytes = 100}, "licence", 1);
  const Resources need = With({.cpu_millis = 500, .memory_bytes = 40}, "licence", 1);
  Resources free = offer;
  free -= need;
  EXPECT_EQ(free, (Resources{.cpu_millis = 1500, .memory_bytes = 60}));
  free += need;
  EXPECT_EQ(free, offer);
}

TEST(Resources, OrderIsByCpuFirst) {
  EXPECT_LT((Resources{.cpu_millis = 1, .memory_bytes = 9}), (Resources{.cpu_millis = 2}));
}

TEST(Resources, DescriptionLeavesOutWhatIsAbsent) {
  EXPECT_EQ(Describe({.cpu_millis = 500}), "cpu 0.5");
  EXPECT_EQ(Describe(With({.cpu_millis = 2000, .memory_bytes = 4LL << 30}, "licence", 1)),
            "cpu 2, mem 4Gi, licence 1");
}

}  // namespace
}  // namespace muster
