#include "cli/formats/values.h"

#include <cmath>

#include <gtest/gtest.h>

namespace muster::cli {
namespace {

TEST(Range, IncludesBothEnds) {
  EXPECT_EQ(ParseRange("0-9")->first, 0);
  EXPECT_EQ(ParseRange("0-9")->count, 10);
  EXPECT_EQ(ParseRange("7-7")->count, 1);
  EXPECT_EQ(ParseRange("1-100000000")->count, 100'000'000);
}

TEST(Range, RefusesWhatItWouldHaveToGuess) {
  for (const char* text : {"", "5", "5-", "-5", "9-1", "1-5:2", "1,2", "1-2-3", "a-b",
                           "0-100000000", "0-4294967295", "4294967296-4294967297"}) {
    EXPECT_FALSE(ParseRange(text)) << text;
  }
}

TEST(Selector, OnlyANumberAfterTheLastColonIsATask) {
  EXPECT_EQ(ParseSelector("ci:web:0")->job, "ci:web");
  EXPECT_EQ(ParseSelector("ci:web:0")->task, 0);
  EXPECT_EQ(ParseSelector("ci:web")->job, "ci:web");
  EXPECT_EQ(ParseSelector("12")->task, std::nullopt);
  EXPECT_FALSE(ParseSelector(":3"));
  EXPECT_FALSE(ParseSelector("caf\xe9:3"));
}

TEST(Where, IgnoresTheCaseOfItsKeyAndKnowsOnlyEquality) {
  EXPECT_EQ(ParseWhere("GPU.Model=A100|H100")->first, "gpu.model");
  EXPECT_EQ(ParseWhere("GPU.Model=A100|H100")->second, "A100|H100");
  for (const char* text : {"os", " =a", "os !=bsd", "os!=bsd", "os==bsd", "cores>=4"}) {
    EXPECT_FALSE(ParseWhere(text)) << text;
  }
}

TEST(Pair, SplitsAtTheFirstEqualsSign) {
  EXPECT_EQ(ParsePair("k=a=b")->second, "a=b");
  EXPECT_EQ(ParsePair("k=")->second, "");
  EXPECT_EQ(ParseResource("licence=2")->second, 2);
  for (const char* text : {"k", "=v", "k=\xff"}) EXPECT_FALSE(ParsePair(text)) << text;
  EXPECT_FALSE(ParseResource("licence=0.5"));
}

TEST(Millis, AShortLimitDoesNotBecomeNone) { EXPECT_EQ(ParseMillis("0.1ms"), 1); }

TEST(Millis, ZeroIsNotALimit) {
  EXPECT_FALSE(ParsePositiveMillis("0s"));
  EXPECT_EQ(ParsePositiveMillis("0.1ms"), 1);
}

TEST(TaskMemory, ABareNumberIsNotTakenForBytes) {
  EXPECT_TRUE(ParseTaskMemory("256").error().message.contains("256Mi"));
  EXPECT_FALSE(ParseTaskMemory("1023Ki"));
  EXPECT_EQ(ParseTaskMemory("1Mi"), 1 << 20);
  EXPECT_EQ(ParseTaskMemory("0"), 0);
}

TEST(JobName, IsNeverAnIdOrASelector) {
  for (const char* text : {"", "123", "a:1", "a\nb"}) EXPECT_FALSE(ParseJobName(text)) << text;
  EXPECT_TRUE(ParseJobName(std::string(255, 'n')));
  EXPECT_FALSE(ParseJobName(std::string(256, 'n')));
}

TEST(Integer, KeepsToItsBounds) {
  EXPECT_EQ(ParseInteger("-5", -5, 5), -5);
  for (const char* text : {"6", "-6", "1.0", "0x1", "", "99999999999999999999"}) {
    EXPECT_FALSE(ParseInteger(text, -5, 5)) << text;
  }
}

TEST(Target, SplitsAtTheFirstColon) {
  EXPECT_EQ(ParseTarget("ci")->deployment, "ci");
  EXPECT_EQ(ParseTarget("ci")->version, "");
  EXPECT_EQ(ParseTarget("ci:image:v1")->deployment, "ci");
  EXPECT_EQ(ParseTarget("ci:image:v1")->version, "image:v1");
  for (const char* text : {"", ":", "ci:", ":v1", "__ci", "ci:__v1", "ci:v\n1", "caf\xe9:v1"}) {
    EXPECT_FALSE(ParseTarget(text)) << text;
  }
  EXPECT_FALSE(ParseDeployment("ci:v1"));
}

TEST(Percent, IsFromZeroToAHundredWithOrWithoutItsSign) {
  EXPECT_EQ(ParsePercent("0"), 0);
  EXPECT_EQ(ParsePercent("33.3%"), 33.3F);
  EXPECT_EQ(ParsePercent("100"), 100);
  for (const char* text : {"", "%", "5%%", "-0", "-1", "100.1", "nan", "inf", "1e99", "ten"}) {
    EXPECT_FALSE(ParsePercent(text)) << text;
  }
}

// A double would hold this as the exact midpoint of two floats, which then rounds down.
TEST(Percent, IsRoundedOnlyOnce) {
  EXPECT_EQ(ParsePercent("32.00000190734863281251"), std::nextafter(32.0F, 100.0F));
}

TEST(Steps, RiseFromAboveZero) {
  EXPECT_EQ(ParseSteps("0.5,25%,100"), (std::vector<float>{0.5, 25, 100}));
  for (const char* text : {"", "0,5", "5,5", "25,5", "5,", ",5", "5,101"}) {
    EXPECT_FALSE(ParseSteps(text)) << text;
  }
}

TEST(Suggest, OffersOnlyWhatIsNear) {
  const std::vector<std::string> choices = {"run", "submit", "jobs", "up", "--mem", "--name"};
  EXPECT_EQ(Suggest("sumbit", choices), "submit");
  EXPECT_EQ(Suggest("job", choices), "jobs");
  EXPECT_EQ(Suggest("rnu", choices), "run");
  EXPECT_EQ(Suggest("--memory", choices), "--mem");
  EXPECT_EQ(Suggest("ls", choices), std::nullopt);
  EXPECT_EQ(Suggest("frobnicate", choices), std::nullopt);
}

}  // namespace
}  // namespace muster::cli
