#include "base/request_id.h"

#include <gtest/gtest.h>

#include "base/clock.h"

namespace muster {
namespace {

TEST(RequestId, TellsItsTimeAndSortsByIt) {
  const std::string id = NewRequestId();
  const WallTime time = TimeOfRequest(id).value();
  EXPECT_LT(abs(WallNow() - time), std::chrono::hours(1));
  EXPECT_LE(FirstRequestId(time), id);
  EXPECT_LT(id, FirstRequestId(time + Duration(1)));
}

TEST(RequestId, AnyOtherFormTellsNone) {
  const std::string tail(16, '0');
  EXPECT_EQ(TimeOfRequest("0000000000000a" + tail), WallTime(Duration(10)));
  for (const char* time : {"0000000000000A", "000000000000a", "-000000000000a", "000000000000ax"})
    EXPECT_EQ(TimeOfRequest(time + tail), std::nullopt) << time;
}

}  // namespace
}  // namespace muster
